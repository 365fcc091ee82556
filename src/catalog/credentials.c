/*
 * credentials.c
 *		A source's address and account, kept in a foreign server and a user mapping.
 *
 * The server and the mapping are created from parse trees, not from SQL.  A password is thus never
 * part of a statement's text, where an error's context or a statistics extension would show it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "catalog/credentials.h"
#include "catalog/source.h"

void
credentials_check(const Dsn *dsn, Oid role)
{
	const char *password = dsn->values[DSN_PASSWORD];

	if (superuser_arg(role))
		return;
	for (int i = 0; i < DSN_OPTION_COUNT; i++)
		if (dsn_options[i].names_a_file && dsn->values[i] != NULL)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("only a superuser may use the connection option \"%s\"",
						   dsn_options[i].name),
					errdetail("It names a file on the Postgres server."));
	if (password == NULL || password[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
				errmsg("password is required"),
				errdetail("Non-superusers must provide a password for the MySQL account."));
}

static void
take_options(Dsn *dsn, List *options)
{
	ListCell *cell;

	foreach(cell, options)
		dsn_set_option(dsn, lfirst_node(DefElem, cell)->defname, defGetString(lfirst(cell)));
}

Dsn *
credentials_load(const char *server_name, Oid role)
{
	ForeignServer *server = GetForeignServerByName(server_name, false);
	Dsn *dsn = palloc0(sizeof(Dsn));

	if (strcmp(GetForeignDataWrapper(server->fdwid)->fdwname, EXTENSION_NAME) != 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("server \"%s\" belongs to another foreign-data wrapper", server_name),
				errhint("Create it with FOREIGN DATA WRAPPER mysql_cdc."));
	if (!DatumGetBool(DirectFunctionCall3(has_server_privilege_id_id, ObjectIdGetDatum(role),
										  ObjectIdGetDatum(server->serverid),
										  CStringGetTextDatum("USAGE"))))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_SERVER, server_name);
	take_options(dsn, server->options);
	take_options(dsn, GetUserMapping(role, server->serverid)->options);
	credentials_check(dsn, role);
	return dsn;
}

static List *
options_of(const Dsn *dsn, bool in_user_mapping)
{
	List *options = NIL;

	for (int i = 0; i < DSN_OPTION_COUNT; i++)
		if (dsn->values[i] != NULL && dsn_options[i].in_user_mapping == in_user_mapping)
			options =
				lappend(options, makeDefElem(pstrdup(dsn_options[i].name),
											 (Node *) makeString(pstrdup(dsn->values[i])), -1));
	return options;
}

char *
credentials_create(const char *source_name, const Dsn *dsn, Oid role)
{
	CreateForeignServerStmt *server = makeNode(CreateForeignServerStmt);
	CreateUserMappingStmt *mapping = makeNode(CreateUserMappingStmt);
	char *name = makeObjectName(EXTENSION_NAME, source_name, NULL);
	RoleScope scope;

	for (int n = 1; OidIsValid(get_foreign_server_oid(name, true)); n++)
		name = makeObjectName(EXTENSION_NAME, source_name, psprintf("%d", n));
	server->servername = name;
	server->fdwname = EXTENSION_NAME;
	server->options = options_of(dsn, false);
	mapping->servername = name;
	mapping->user = makeNode(RoleSpec);
	mapping->user->roletype = ROLESPEC_CURRENT_USER;
	mapping->options = options_of(dsn, true);

	role_scope_enter(&scope, role);
	catalog_tie_to_extension(ForeignServerRelationId, CreateForeignServer(server).objectId);
	catalog_tie_to_extension(UserMappingRelationId, CreateUserMapping(mapping).objectId);
	role_scope_leave(&scope);
	return name;
}

void
credentials_drop(const char *server_name)
{
	ObjectAddress server;

	ObjectAddressSet(server, ForeignServerRelationId, get_foreign_server_oid(server_name, true));
	if (!OidIsValid(server.objectId))
		return;

	/* The wrapper has no handler, so only user mappings can depend on the server. */
	performDeletion(&server, DROP_CASCADE, PERFORM_DELETION_QUIETLY);
	CommandCounterIncrement();
}

const char *
credentials_database(const char *server_name)
{
	ForeignServer *server = GetForeignServerByName(server_name, true);
	Dsn dsn = {0};

	take_options(&dsn, server ? server->options : NIL);
	return dsn.values[DSN_DATABASE];
}

char *
credentials_renewal_hint(const char *function, const char *name, const char *server_name,
						 bool owns_server)
{
	char *hint = psprintf(
		"If the password has changed, call mysql_cdc.%s(%s, dsn => '...') with the new one",
		function, quote_literal_cstr(name));

	if (owns_server)
		return psprintf("%s.", hint);
	return psprintf("%s, or alter the user mapping for server %s.", hint,
					quote_identifier(server_name));
}
