/*
 * parse_alter.c
 *		ALTER TABLE, CREATE INDEX and DROP INDEX.
 */
#include "postgres.h"

#include "schema/changes.h"

static Edit *
add_edit(Changes *changes, EditKind kind, const char *name, bool conditional)
{
	Edit *edit = APPEND(changes->edits, changes->edit_count);

	*edit = (Edit){.kind = kind, .name = name, .conditional = conditional};
	return edit;
}

/* Reads "[IF EXISTS] name". */
static Edit *
parse_edit(Parser *parser, Changes *changes, EditKind kind)
{
	bool conditional = parser_accept(parser, "IF EXISTS");

	return add_edit(changes, kind, parser_column_name(parser), conditional);
}

static TableName *
parse_other_table(Parser *parser)
{
	TableName *table = palloc(sizeof(TableName));

	*table = parser_table_name(parser);
	return table;
}

static void
skip_rest(Parser *parser)
{
	while (!parser_at_end(parser))
		parser_skip(parser);
}

static void
parse_position(Parser *parser, ColumnChange *change)
{
	if (parser_accept(parser, "AFTER"))
		change->after = parser_name(parser);
	else
		change->first = parser_accept(parser, "FIRST");
}

static void
parse_add(Parser *parser, Changes *changes)
{
	bool conditional;

	if (parser_accept(parser, "SYSTEM VERSIONING"))
	{
		changes->adds_versioning = true;
		return;
	}
	if (!parser_accept(parser, "COLUMN") && parse_constraint(parser, changes))
		return;

	conditional = parser_accept(parser, "IF NOT EXISTS");
	if (parser_accept(parser, "("))
		parse_elements(parser, changes, conditional);
	else
		parse_position(parser,
					   parse_column(parser, changes, parser_column_name(parser), conditional));
}

static void
parse_change(Parser *parser, Changes *changes, bool renames)
{
	bool conditional;
	const char *old_name;
	ColumnChange *change;

	parser_accept(parser, "COLUMN");
	conditional = parser_accept(parser, "IF EXISTS");
	old_name = parser_column_name(parser);
	change =
		parse_column(parser, changes, renames ? parser_column_name(parser) : old_name, conditional);
	change->old_name = old_name;
	parse_position(parser, change);
}

static void
parse_drop(Parser *parser, Changes *changes)
{
	if (parser_accept(parser, "PRIMARY KEY"))
		add_edit(changes, EDIT_DROP_INDEX, "PRIMARY", false);
	else if (parser_accept(parser, "KEY|INDEX"))
		parse_edit(parser, changes, EDIT_DROP_INDEX);
	else if (parser_accept(parser, "FOREIGN KEY"))
		parse_edit(parser, changes, EDIT_DROP_FOREIGN_KEY);
	else if (parser_accept(parser, "CONSTRAINT"))
		parse_edit(parser, changes, EDIT_DROP_CONSTRAINT);
	else if (parser_accept(parser, "CHECK|PERIOD FOR|PERIOD IF EXISTS FOR"))
		parser_name(parser);
	else if (parser_accept(parser, "SYSTEM VERSIONING"))
		changes->drops_versioning = true;
	else
	{
		parser_accept(parser, "COLUMN");
		parse_edit(parser, changes, EDIT_DROP_COLUMN);
		parser_accept(parser, "RESTRICT|CASCADE");
	}
}

static void
parse_alter(Parser *parser, Changes *changes)
{
	Edit *edit;

	if (parser_accept(parser, "INDEX|KEY|CHECK|CONSTRAINT"))
	{
		parser_accept(parser, "IF EXISTS");
		parser_name(parser);
		parser_expect(parser, "VISIBLE|INVISIBLE|IGNORED|NOT IGNORED|ENFORCED|NOT ENFORCED");
		return;
	}

	parser_accept(parser, "COLUMN");
	edit = parse_edit(parser, changes, EDIT_SET_DEFAULT);
	if (parser_accept(parser, "SET DEFAULT"))
		edit->default_value = parse_default(parser);
	else if (parser_accept(parser, "SET VISIBLE"))
		edit->kind = EDIT_SET_VISIBLE;
	else if (parser_accept(parser, "SET INVISIBLE"))
		edit->kind = EDIT_SET_INVISIBLE;
	else
		parser_expect(parser, "DROP DEFAULT");
}

static void
parse_rename(Parser *parser, Statement *statement)
{
	if (parser_at(parser, "COLUMN|INDEX|KEY"))
	{
		bool column = token_is(parser_take(parser), "COLUMN");
		Edit *edit =
			parse_edit(parser, statement->body, column ? EDIT_RENAME_COLUMN : EDIT_RENAME_INDEX);

		parser_expect(parser, "TO");
		edit->new_name = parser_name(parser);
		return;
	}
	parser_accept(parser, "TO|AS|=");
	statement->new_name = parse_other_table(parser);
}

static void
parse_partition_names(Parser *parser, PartitionChange *change, PartitionAction action)
{
	change->action = action;
	do
	{
		const char *name = parser_name(parser);

		*APPEND(change->names, change->name_count) = name;
	} while (change->name_count < MAX_ELEMENTS && parser_accept(parser, ","));
}

/* Collects the rest of the statement for partitioning.c. */
static void
parse_new_partitions(Parser *parser, PartitionChange *change)
{
	Expression list = {0};

	while (!parser_at_end(parser))
		expression_take(parser, &list);
	for (int i = 1; i < list.count; i++)
		change->has_lists |=
			token_is(list.tokens[i - 1], "VALUES") && token_is(list.tokens[i], "IN");
	change->text = expression_text(parser, list);
}

/* The actions that change the list of partitions, or empty some of them. */
static bool
parse_partition_action(Parser *parser, Statement *statement)
{
	PartitionChange *change = &statement->body->partitions;

	if (parser_accept(parser, "TRUNCATE PARTITION ALL"))
		change->action = PARTITIONS_TRUNCATE_ALL;
	else if (parser_accept(parser, "TRUNCATE PARTITION"))
		parse_partition_names(parser, change, PARTITIONS_TRUNCATE);
	else if (parser_accept(parser, "DROP PARTITION IF EXISTS|DROP PARTITION"))
		parse_partition_names(parser, change, PARTITIONS_DROP);
	else if (parser_accept(parser, "CONVERT PARTITION"))
	{
		parse_partition_names(parser, change, PARTITIONS_DROP);
		parser_expect(parser, "TO TABLE");
		statement->spun_off = parse_other_table(parser);
	}
	else if (parser_accept(parser, "ADD PARTITION"))
	{
		change->action = PARTITIONS_ADD;
		change->conditional = parser_accept(parser, "IF NOT EXISTS");
		parser_accept(parser, "LOCAL|NO_WRITE_TO_BINLOG");
		parse_new_partitions(parser, change);
	}
	else if (parser_accept(parser, "REORGANIZE PARTITION"))
	{
		parser_accept(parser, "NO_WRITE_TO_BINLOG");
		if (parser_at_end(parser))
			return true;
		parse_partition_names(parser, change, PARTITIONS_REORGANIZE);
		parser_expect(parser, "INTO");
		parse_new_partitions(parser, change);
	}
	else
		return false;
	return true;
}

/*
 * Parses an action on partitions or tablespaces, if one comes next.  Such an action is the last or
 * only action of its statement and may contain commas, so it consumes the rest of the text.
 */
static bool
parse_storage_action(Parser *parser, Statement *statement)
{
	Changes *changes = statement->body;

	if (parser_accept(parser, "DISCARD|IMPORT"))
		changes->copy_reason = "a tablespace was discarded or imported";
	else if (parser_accept(parser, "REPAIR PARTITION"))
		changes->copy_reason = "a partition was repaired";
	else if (parser_accept(parser, "EXCHANGE PARTITION"))
	{
		parser_name(parser);
		parser_expect(parser, "WITH TABLE");
		parse_table_name(parser, statement);
		statement->may_misplace_rows = parser_accept(parser, "WITHOUT VALIDATION");
		changes->copy_reason = "a partition was exchanged with a table";
	}
	else if (parser_accept(parser, "CONVERT TABLE"))
	{
		statement->absorbed = parse_other_table(parser);
		changes->partitions.action = PARTITIONS_FORGET;
		changes->copy_reason = "a table became a partition";
	}
	else if (
		!parse_partition_action(parser, statement) &&
		!parser_accept(
			parser,
			"COALESCE PARTITION|REBUILD PARTITION|OPTIMIZE PARTITION|ANALYZE PARTITION|CHECK PARTITION|SECONDARY_LOAD|SECONDARY_UNLOAD"))
		return false;
	skip_rest(parser);
	return true;
}

/* Skips an ALGORITHM or LOCK clause, which only says how the server executes the statement. */
static bool
skip_method(Parser *parser)
{
	if (!parser_accept(parser, "ALGORITHM|LOCK"))
		return false;
	parser_accept(parser, "=");
	parser_name(parser);
	return true;
}

static void
parse_action(Parser *parser, Statement *statement)
{
	Changes *changes = statement->body;

	changes->action_count++;
	if (parse_storage_action(parser, statement) || skip_method(parser))
		return;

	if (parser_accept(parser, "ADD"))
		parse_add(parser, changes);
	else if (parser_at(parser, "CHANGE|MODIFY"))
		parse_change(parser, changes, token_is(parser_take(parser), "CHANGE"));
	else if (parser_accept(parser, "DROP"))
		parse_drop(parser, changes);
	else if (parser_accept(parser, "ALTER"))
		parse_alter(parser, changes);
	else if (parser_accept(parser, "RENAME"))
		parse_rename(parser, statement);
	else if (parser_accept(parser, "CONVERT TO"))
	{
		changes->converts = true;
		while (parse_charset_option(parser, &changes->conversion))
			;
	}
	else if (parser_accept(parser, "ORDER BY"))
	{
		do
		{
			parser_column_name(parser);
			parser_accept(parser, "ASC|DESC");
		} while (parser_accept(parser, ","));
	}
	else if (
		!parser_accept(
			parser,
			"FORCE|DISABLE KEYS|ENABLE KEYS|WITH VALIDATION|WITHOUT VALIDATION|UPGRADE PARTITIONING"))
	{
		while (parse_table_option(parser, changes))
			;
	}
}

/* Whether a row that fits the old definition is sure to fit the new. */
static bool
keeps_every_row(const Changes *changes)
{
	for (int i = 0; i < changes->column_count; i++)
		if (changes->columns[i].old_name)
			return false;
	for (int i = 0; i < changes->index_count; i++)
		if (changes->indexes[i].index.kind <= INDEX_UNIQUE)
			return false;
	for (int i = 0; i < changes->edit_count; i++)
		if (changes->edits[i].kind == EDIT_DROP_COLUMN)
			return false;
	return !changes->adds_check && !changes->converts && !changes->period.name &&
		   changes->foreign_key_count == 0;
}

void
parse_alter_table(Parser *parser, Statement *statement, bool ignore)
{
	Changes *changes = statement->body;

	statement->kind = STATEMENT_ALTER_TABLE;
	parser_accept(parser, "IF EXISTS");
	parse_table_name(parser, statement);
	parser_skip_wait(parser);

	do
		parse_action(parser, statement);
	while (parser_accept(parser, ","));

	if (ignore && (!keeps_every_row(changes) || parser_at(parser, "PARTITION BY")))
		changes->copy_reason = "ALTER IGNORE deletes the rows that do not fit";
	changes->action_count += !parser_at_end(parser);
	if (parser_accept(parser, "REMOVE PARTITIONING"))
		changes->partitions.action = PARTITIONS_FORGET;
	parse_partitioning(parser, changes);
}

void
parse_create_index(Parser *parser, Statement *statement, IndexKind kind, bool or_replace)
{
	IndexChange index = {.index.kind = kind};

	statement->kind = STATEMENT_ALTER_TABLE;
	index.conditional = parser_accept(parser, "IF NOT EXISTS");
	index.index.name = parser_name(parser);
	if (or_replace)
		add_edit(statement->body, EDIT_DROP_INDEX, index.index.name, true);
	parse_index_type(parser, &index);
	parser_expect(parser, "ON");
	parse_table_name(parser, statement);
	parse_index_body(parser, statement->body, &index);
	while (skip_method(parser))
		;
}

void
parse_drop_index(Parser *parser, Statement *statement)
{
	statement->kind = STATEMENT_ALTER_TABLE;
	parse_edit(parser, statement->body, EDIT_DROP_INDEX);
	parser_expect(parser, "ON");
	parse_table_name(parser, statement);
	parser_skip_wait(parser);
	while (skip_method(parser))
		;
}
