/*
 * identity.c
 *	  Running code as another role, under fixed settings.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "catalog/tables.h"
#include "identity.h"

static const char *const result_settings[] = {
	"TimeZone",		"DateStyle",   "IntervalStyle", "extra_float_digits",
	"bytea_output", "lc_monetary", "lc_numeric",	"lc_time",
	"xmlbinary",	"xmloption",   "array_nulls",	"default_text_search_config",
	"search_path",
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

Identity
identity_assume(Oid role, List *settings)
{
	Identity previous;
	ListCell *cell;

	GetUserIdAndSecContext(&previous.user, &previous.security);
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

List *
identity_capture_settings(void)
{
	List *settings = NIL;

	for (size_t i = 0; i < lengthof(result_settings); i++)
		settings = lappend(settings, psprintf("%s=%s", result_settings[i],
											  GetConfigOption(result_settings[i], false, false)));
	return settings;
}
