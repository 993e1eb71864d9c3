/*
 * change.h
 *	  Changing streams and views that are running.  README says why each way is right.
 *
 * The caller holds the object lock of what is changed, and saves nothing afterwards.
 */
#ifndef STREAMING_CHANGE_H
#define STREAMING_CHANGE_H

#include "catalog/rebuilds.h"
#include "commands/commands.h"
#include "commands/view_parts.h"

/* restart.c */
extern void restart_view(Object *view, List *option_list);

/* Has a rebuild begin again where it began, with no questions asked. */
extern void restart_rebuild(Object *rebuild);

/* rebuild.c */

/* Begins to build a view's replacement, or refuses. */
extern void rebuild_replace(Object *view, const Blueprint *blueprint);

/* Has a view whose input has changed under it stand still, and be built anew. */
extern void rebuild_reader(int32 id);

/* The view that is being built to replace this one, locked; or NULL. */
extern Object *rebuild_lock(const Object *view);

/* Refuses if a user has made something depend on it, which would go unnoticed. */
extern void rebuild_drop(const Object *rebuild);

/* Gives up a view's rebuild, if it has one.  Returns whether that was halting it. */
extern bool rebuild_cancel(const Object *view);

/* Refuses a view that is itself a rebuild. */
extern void rebuild_check_is_none(const Object *view);

/* For an object that is being dropped, before its rows in the catalog go. */
extern void rebuild_forget(const Object *object);

/* keep_state.c */
extern void keep_state_replace(Object *view, Blueprint *blueprint);

/* redefine.c */

/* That of a view that is to be replaced.  If it has no readers, it need no longer have a plan. */
extern Blueprint redefine_old_blueprint(Object *view);

/* Gives a column that has been renamed that name in the view's query too. */
extern void redefine_follow_rename(const Object *view, const char *column);

/* These refuse a query that the view's table, or its readers, could not take for the old one. */
extern void redefine_check_columns(Object *object, const Query *query);
extern void redefine_check(const Object *view, const Blueprint *old, const Blueprint *new);

/*
 * Gives a view this definition and these state tables, and drops its others.  The caller saves it.
 */
extern void redefine_parts(Object *view, List *parts);

/*
 * Gives a view another blueprint, whose definition and state tables are these parts, and drops the
 * parts that it no longer needs.  Its inputs must be the new query's already.  Its rows stay.
 * The readers are as readers_note() found them before any of that.
 */
extern void redefine_view(Object *view, const Blueprint *old, const Blueprint *new, List *parts,
						  List *noted);

/* stream_columns.c */

/* Runs AlterTableCmds that add, drop or set options of a stream's columns. */
extern void stream_change_columns(const Command *command, Object *object, List *changes);
extern void stream_set_watermark(const Command *command, Object *object);

/* Refuses columns and options that its messages could not be decoded by. */
extern void stream_check_messages(const Stream *stream);

/* Keeps a column that has been renamed reading the field that it did. */
extern void stream_follow_rename(const Command *command, const Object *object,
								 const RenameStmt *rename);

#endif
