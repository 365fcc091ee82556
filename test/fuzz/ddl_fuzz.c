/*
 * ddl_fuzz.c
 *		No statement raises, and any definition that results reads back from its stored form.
 *
 * An input is a byte that picks the session, then statements with a form feed between them.
 */
#include "postgres.h"

#include "schema/statement.h"

#include "fuzz.h"

static const char *const first_table =
	"CREATE TABLE t (id int NOT NULL, a varchar(9), b text, e enum('x','y'), ts timestamp NULL,"
	" g int AS ('id+1'), PRIMARY KEY (id), UNIQUE KEY a (a), KEY b (b(4)),"
	" CONSTRAINT t_ibfk_1 FOREIGN KEY (id) REFERENCES d.t (id)) COLLATE utf8mb4_bin";

static const char *
any_collation(void *arg, const char *charset)
{
	return psprintf("%s_general_ci", charset);
}

static const char *
database_collation(void *arg, const char *database)
{
	return "latin1_swedish_ci";
}

static void
check_stored_form(const SchemaTable *table)
{
	const char *text = schema_render(table);
	SchemaTable *again = schema_parse_stored(text, table->database, table->name);

	if (strcmp(schema_render(again), text) != 0 || !schema_tables_equal(table, again))
		abort();
}

static SchemaTable *
apply(const Statement *statement, SchemaTable *table)
{
	const char *problem = NULL;
	SchemaTable *result;

	for (int i = 0; i < statement->table_count; i++)
		if (!statement->tables[i].database || !statement->tables[i].name)
			abort();

	if (statement->kind == STATEMENT_ALTER_TABLE)
	{
		Alteration *alteration = statement_alter_table(statement, table);

		result = alteration->table;
		problem = alteration->copy_reason;
	}
	else
		result = statement_create_table(statement, table, &problem);

	if (!result && !problem)
		abort();
	if (!result)
		return table;
	if (statement->new_name)
		schema_rename_table(result, statement->new_name->database, statement->new_name->name);
	check_stored_form(result);
	return result;
}

static void
run_statements(const uint8 *data, size_t size)
{
	static const char *const charsets[] = {"utf8mb4", "latin1", "sjis", "binary"};
	const char *end = (const char *) data + size;
	SchemaTable *table = schema_parse_stored(first_table, "d", "t");
	StatementContext context = {
		.flavor.mariadb = data[0] & 1,
		.flavor.version = data[0] & 1 ? 101100 :
						  data[0] & 2 ? 50720 :
										90600,
		.sql_mode = (data[0] & 4) | (data[0] & 8) << 17 | (data[0] & 16) << 5,
		.explicit_defaults_for_timestamp = !(data[0] & 32),
		.database = "d",
		.client_charset = charsets[data[0] >> 6],
		.database_collation = database_collation,
		.default_collation = any_collation,
	};

	for (const char *text = (const char *) data + 1; text < end;)
	{
		const char *stop = memchr(text, '\f', end - text);

		table = apply(statement_parse(text, (stop ? stop : end) - text, &context), table);
		text = stop ? stop + 1 : end;
	}
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	if (size > 0 && fuzz_run(run_statements, data, size) == 0 && shim_error.sqlstate != 0)
		abort();
	return 0;
}
