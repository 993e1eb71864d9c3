/*
 * server_options.c
 *	  The options that a foreign server for Kafka, and its user mappings, may have.
 *
 * librdkafka never sees a property that is not listed here.  Of the others, some load code, run
 * commands or write files, and some would break our guarantees.
 */
#include "postgres.h"

#include <librdkafka/rdkafka.h>

#include "catalog/pg_authid.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/formatting.h"

#include "catalog/options.h"
#include "catalog/server_options.h"

#define REGISTRY "schema.registry"

static void check_text(const OptionSpec *spec, const char *text, void *unused);
static void check_property(const OptionSpec *spec, const char *text, void *unused);
static void check_mechanism(const OptionSpec *spec, const char *text, void *unused);
static void check_pem(const OptionSpec *spec, const char *text, void *unused);
static void check_file(const OptionSpec *spec, const char *text, void *unused);
static void check_url(const OptionSpec *spec, const char *text, void *unused);

/* The library's default, GSSAPI, would log in as the server and run a shell. */
static const char *const mechanisms[] = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", NULL};

/* Anyone can read these. */
static const OptionSpec server_options[] = {
	{"brokers", check_text},
	{"security.protocol", check_property},
	{"sasl.mechanism", check_mechanism, .choices = mechanisms},
	{"ssl.ca.pem", check_pem},
	{"ssl.ca.location", check_file},
	{"ssl.crl.location", check_file},
	{"ssl.cipher.suites", check_property},
	{"ssl.endpoint.identification.algorithm", check_property},
	{"enable.ssl.certificate.verification", check_property},
	{"client.id", check_property},
	{"client.rack", check_property},
	{"check.crcs", check_property},
	{"broker.address.family", check_property},
	{"connections.max.idle.ms", check_property},
	{"reconnect.backoff.ms", check_property},
	{"reconnect.backoff.max.ms", check_property},
	{"socket.connection.setup.timeout.ms", check_property},
	{"socket.receive.buffer.bytes", check_property},
	{"socket.send.buffer.bytes", check_property},
	{REGISTRY, check_url},
	{REGISTRY ".ca", check_pem},
	{NULL},
};

/* No message may show the value of one of these. */
static const OptionSpec mapping_options[] = {
	{"sasl.username", check_text},
	{"sasl.password", check_text},
	{"ssl.certificate.pem", check_pem},
	{"ssl.certificate.location", check_file},
	{"ssl.key.pem", check_pem},
	{"ssl.key.location", check_file},
	{"ssl.key.password", check_text},
	{REGISTRY ".user", check_text},
	{REGISTRY ".password", check_text},
	{REGISTRY ".token", check_text},
	{REGISTRY ".certificate", check_pem},
	{REGISTRY ".key", check_pem},
	{NULL},
};

static const char *const synonyms[][2] = {
	{"bootstrap.servers", "brokers"}, {"sasl.mechanisms", "sasl.mechanism"},
	{"user", "sasl.username"},		  {"username", "sasl.username"},
	{"password", "sasl.password"},	  {REGISTRY ".url", REGISTRY},
};

/*
 * The beginnings of properties that people bring along from other clients, and what to do instead.
 */
static const char *const foreign_properties[][2] = {
	{"sasl.jaas.", "Put the options \"user\" and \"password\" in a user mapping."},
	{"ssl.truststore.", "Give a server the authorities in PEM, as \"ssl_ca_pem\"."},
	{"ssl.keystore.", "Give a user mapping \"ssl_certificate_pem\" and \"ssl_key_pem\"."},
	{"basic.auth.",
	 "Put \"schema_registry_user\" and \"schema_registry_password\" in a user mapping."},
	{"group.id", "Leave it out. Offsets are kept in the database, and no group is joined."},
	{"auto.offset.reset", "Use the stream's options \"starting_offsets\" and \"on_data_loss\"."},
};

static bool
is_listed(const OptionSpec *specs, const char *name)
{
	while (specs->name && strcmp(specs->name, name) != 0)
		specs++;
	return specs->name != NULL;
}

/* Underscores may stand for dots, which SQL needs quotes around. */
static char *
with_dots(const char *written)
{
	char *name = pstrdup(written);

	for (char *at = name; (at = strchr(at, '_')) != NULL;)
		*at = '.';
	return name;
}

/* An unknown name stays as it is. */
static char *
canonical_name(char *written)
{
	char *name = with_dots(written);

	for (size_t i = 0; i < lengthof(synonyms); i++)
		if (strcmp(name, synonyms[i][0]) == 0)
			return pstrdup(synonyms[i][1]);
	return is_listed(server_options, name) || is_listed(mapping_options, name) ? name : written;
}

List *
server_options_canonical(List *options)
{
	List *canonical = NIL;
	ListCell *cell;

	foreach (cell, options)
	{
		char *name = canonical_name(lfirst_node(DefElem, cell)->defname);
		char *value = defGetString(lfirst(cell));

		if (strcmp(name, "sasl.mechanism") == 0)
			value = asc_toupper(value, strlen(value));
		canonical = lappend(canonical, makeDefElem(name, (Node *) makeString(value), -1));
	}
	return canonical;
}

bool
server_options_is_property(const char *name)
{
	return (is_listed(server_options, name) || is_listed(mapping_options, name)) &&
		   strcmp(name, "brokers") != 0 && strncmp(name, REGISTRY, strlen(REGISTRY)) != 0;
}

bool
server_options_use_sasl(List *options)
{
	char *protocol = options_get(options, "security.protocol");

	return protocol && pg_strncasecmp(protocol, "sasl", strlen("sasl")) == 0;
}

static void
refuse_misplaced(const char *name)
{
	bool is_secret = is_listed(mapping_options, canonical_name(pstrdup(name)));

	ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
			errmsg("option \"%s\" belongs to a %s", name,
				   is_secret ? "user mapping" : "foreign server"),
			is_secret ? errdetail("Anyone could read it here.") : 0,
			errhint("Set it with CREATE %s, and name the server in the option \"server\" of a "
					"stream or a sink.",
					is_secret ? "USER MAPPING" : "SERVER"),
			errhidestmt(true), errhidecontext(true));
}

/* Some of these hold a password. */
static void
refuse_foreign(List *options)
{
	ListCell *cell;

	foreach (cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;

		for (size_t i = 0; i < lengthof(foreign_properties); i++)
			if (strncmp(with_dots(name), foreign_properties[i][0],
						strlen(foreign_properties[i][0])) == 0)
				ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
						errmsg("option \"%s\" is not supported", name),
						errhint("%s", foreign_properties[i][1]), errhidestmt(true),
						errhidecontext(true));
	}
}

/* Returns them by their canonical names. */
static List *
check_options(const OptionSpec *specs, const OptionSpec *others, List *options)
{
	char unused;
	ListCell *cell;

	refuse_foreign(options);
	foreach (cell, options)
		if (is_listed(others, canonical_name(lfirst_node(DefElem, cell)->defname)))
			refuse_misplaced(lfirst_node(DefElem, cell)->defname);
	options = server_options_canonical(options);
	options_parse(specs, options, &unused);
	return options;
}

void
server_options_check_server(List *options)
{
	options = check_options(server_options, mapping_options, options);

	/* The extension's own server has no options. */
	if (options != NIL && options_get(options, "brokers") == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("a Kafka server needs the option \"brokers\""),
				errhint("Write OPTIONS (brokers 'host:9092')."));
	if (server_options_use_sasl(options) != (options_get(options, "sasl.mechanism") != NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("SASL needs both \"security.protocol\" and \"sasl.mechanism\""),
				errhint("Set the first to SASL_SSL or SASL_PLAINTEXT, and the second to PLAIN, "
						"SCRAM-SHA-256 or SCRAM-SHA-512."));
}

void
server_options_check_mapping(List *options)
{
	check_options(mapping_options, server_options, options);
}

void
server_options_check_absent(List *options)
{
	ListCell *cell;

	refuse_foreign(options);
	foreach (cell, options)
	{
		char *name = canonical_name(lfirst_node(DefElem, cell)->defname);

		if (server_options_is_property(name) || is_listed(mapping_options, name))
			refuse_misplaced(lfirst_node(DefElem, cell)->defname);
	}
}

static void
check_text(const OptionSpec *spec, const char *text, void *unused)
{
	char *copy;

	option_parse_text(spec, text, &copy);
}

/* A configuration is only memory: it starts no thread and opens no file. */
static void
check_property(const OptionSpec *spec, const char *text, void *unused)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	char error[512];
	rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, spec->name, text, error, sizeof(error));

	rd_kafka_conf_destroy(conf);
	if (result != RD_KAFKA_CONF_OK)
		option_reject(spec, text,
					  psprintf("librdkafka says: %s", pnstrdup(error, strcspn(error, "\n"))));
}

static void
check_mechanism(const OptionSpec *spec, const char *text, void *unused)
{
	int mechanism;

	option_parse_choice(spec, text, &mechanism);
}

static void
check_pem(const OptionSpec *spec, const char *text, void *unused)
{
	if (strstr(text, "-----BEGIN ") == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" does not hold PEM text", spec->name),
				errhint("Give the contents of the file, with its BEGIN and END lines."));
}

static void
check_file(const OptionSpec *spec, const char *text, void *unused)
{
	if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to set option \"%s\"", spec->name),
				errdetail("Only roles with privileges of the \"pg_read_server_files\" role may "
						  "name a file."),
				errhint("The options that end in \".pem\" take a file's contents instead."));
	check_text(spec, text, unused);
}

static void
check_url(const OptionSpec *spec, const char *text, void *unused)
{
	if ((pg_strncasecmp(text, "http://", 7) != 0 && pg_strncasecmp(text, "https://", 8) != 0) ||
		strchr(text, '@'))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("option \"%s\" must be an http or https URL with no password", spec->name),
			errhint("Put schema_registry_user and schema_registry_password in a user mapping."));
}
