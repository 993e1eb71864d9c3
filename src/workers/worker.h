/*
 * worker.h
 *	  The entry points of the background processes.
 */
#ifndef STREAMING_WORKER_H
#define STREAMING_WORKER_H

/* For _PG_init(), in the postmaster. */
extern void launcher_register(void);

extern PGDLLEXPORT void streaming_launcher_main(Datum unused);
extern PGDLLEXPORT void streaming_worker_main(Datum slot);

#endif
