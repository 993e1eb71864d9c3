/*
 * identity.c
 *	  Running code as another role, under fixed settings.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/guc.h"

#include "catalog/tables.h"
#include "identity.h"
#include "streaming.h"

static const char *const result_settings[] = {
	"TimeZone",		"DateStyle",   "IntervalStyle", "extra_float_digits",
	"bytea_output", "lc_monetary", "lc_numeric",	"lc_time",
	"xmlbinary",	"xmloption",   "array_nulls",	"default_text_search_config",
};

static void
apply_setting(const char *setting)
{
	char *name = pstrdup(setting);
	char *value = strchr(name, '=');

	*value++ = '\0';
	if (strcmp(GetConfigOption(name, false, false), value) != 0)
		set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	pfree(name);
}

static bool
is_our_worker(void)
{
	return MyBgworkerEntry && strcmp(MyBgworkerEntry->bgw_library_name, EXTENSION_NAME) == 0;
}

Identity
identity_assume(Oid role, List *settings)
{
	Identity previous;
	ListCell *cell;

	GetUserIdAndSecContext(&previous.user, &previous.security);

	/*
	 * Policies and SECURITY DEFINER functions may go by session_user, and must not find the
	 * superuser as whom a worker has connected.  We never go by it, so it can stay until the next
	 * role's turn.
	 */
	if (previous.security == 0 && is_our_worker())
		SetSessionAuthorization(role, superuser_arg(role));
	SetUserIdAndSecContext(role, previous.security | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	previous.nest_level = NewGUCNestLevel();
	foreach (cell, settings)
		apply_setting(lfirst(cell));
	return previous;
}

Identity
identity_assume_keeper(void)
{
	return identity_assume(catalog_owner(),
						   list_make4("search_path=pg_catalog, pg_temp",
									  "max_parallel_maintenance_workers=0",
									  "default_table_access_method=heap", "default_tablespace="));
}

void
identity_restore(Identity previous)
{
	AtEOXact_GUC(false, previous.nest_level);
	SetUserIdAndSecContext(previous.user, previous.security);
}

/*
 * Unless it is listed, the temporary schema comes first, and that of any session that plans a view.
 */
static char *
capture_search_path(void)
{
	const char *path = GetConfigOption("search_path", false, false);

	return psprintf("search_path=%s%spg_temp", path, path[strspn(path, " \t\n\r\f")] ? ", " : "");
}

List *
identity_capture_settings(void)
{
	List *settings = list_make1(capture_search_path());

	for (size_t i = 0; i < lengthof(result_settings); i++)
		settings = lappend(settings, psprintf("%s=%s", result_settings[i],
											  GetConfigOption(result_settings[i], false, false)));
	return settings;
}
