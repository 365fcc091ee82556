/*
 * parse_key.c
 *		Indexes, foreign keys and other constraints.
 */
#include "postgres.h"

#include "schema/changes.h"

static IndexPart *
add_part(IndexChange *index, const char *column)
{
	int count = index->index.part_count;

	*APPEND(index->columns, count) = column;
	return APPEND(index->index.parts, index->index.part_count);
}

void
changes_add_column_key(Changes *changes, const ColumnChange *change, IndexKind kind)
{
	IndexChange *index = APPEND(changes->indexes, changes->index_count);

	index->index.kind = kind;
	index->conditional = change->conditional;
	add_part(index, change->column.name);
}

void
parse_index_type(Parser *parser, IndexChange *index)
{
	if (parser_accept(parser, "USING|TYPE"))
		index->index.long_hash = token_is(parser_take(parser), "HASH");
}

static void
parse_part(Parser *parser, const Changes *changes, IndexChange *index)
{
	const StatementContext *context = parser->context;
	IndexPart *part;

	if (parser_at(parser, "("))
	{
		part = add_part(index, NULL);
		part->expression = expression_parse_text(parser);
	}
	else if (token_is(parser_peek(parser, 1), "WITHOUT"))
	{
		const char *name = parser_name(parser);

		parser_expect(parser, "WITHOUT OVERLAPS");
		if (!changes->period.name || !schema_names_equal(name, changes->period.name))
			parser_fail(parser, psprintf("the columns of period \"%s\" are not known", name));
		add_part(index, changes->period.end);
		part = add_part(index, changes->period.start);
	}
	else
	{
		part = add_part(index, parser_name(parser));
		if (parser_accept(parser, "("))
		{
			int64 prefix = parser_integer(parser);

			part->prefix = Min(prefix, PG_UINT16_MAX);
			parser_expect(parser, ")");
		}
	}

	/* Older servers accept DESC and ignore it. */
	if (parser_accept(parser, "DESC"))
		part->descending = flavor_has(context->flavor, TRAIT_DESCENDING_INDEXES);
	else
		parser_accept(parser, "ASC");
}

static bool
parse_index_option(Parser *parser, IndexChange *index)
{
	if (parser_at(parser, "USING|TYPE"))
		parse_index_type(parser, index);
	else if (parser->stored && parser_accept(parser, "IMPLICIT"))
		index->index.implicit = true;
	else if (
		parser_accept(
			parser,
			"KEY_BLOCK_SIZE|COMMENT|WITH PARSER|ENGINE_ATTRIBUTE|SECONDARY_ENGINE_ATTRIBUTE") ||
		(token_is_name(parser_peek(parser, 0)) && token_is(parser_peek(parser, 1), "=") &&
		 parser_name(parser)))
	{
		parser_accept(parser, "=");
		parser_take(parser);
	}
	else
		return parser_accept(parser, "VISIBLE|INVISIBLE|IGNORED|NOT IGNORED");
	return true;
}

/* Reads the rest of an index, starting at its list of columns, and adds it to `changes`. */
void
parse_index_body(Parser *parser, Changes *changes, IndexChange *index)
{
	parser_expect(parser, "(");
	do
	{
		parse_part(parser, changes, index);
		if (index->index.part_count > MAX_KEY_PARTS)
			parser_fail(parser, "an index has too many parts");
	} while (parser_accept(parser, ","));
	parser_expect(parser, ")");

	parser_skip_wait(parser);
	while (parse_index_option(parser, index))
		;
	*APPEND(changes->indexes, changes->index_count) = *index;
}

static const char **
parse_names(Parser *parser, int *count)
{
	const char **names = NULL;

	*count = 0;
	parser_expect(parser, "(");
	do
	{
		const char *name = parser_name(parser);

		*APPEND(names, *count) = name;
		parser_accept(parser, "ASC|DESC");
		if (*count > MAX_KEY_PARTS)
			parser_fail(parser, "a foreign key has too many columns");
	} while (parser_accept(parser, ","));
	parser_expect(parser, ")");
	return names;
}

static ForeignKeyAction
parse_action(Parser *parser)
{
	if (parser_accept(parser, "CASCADE"))
		return ACTION_CASCADE;
	if (parser_accept(parser, "SET NULL"))
		return ACTION_SET_NULL;
	parser_expect(parser, "RESTRICT|NO ACTION|SET DEFAULT");
	return ACTION_NONE;
}

/* Reads from REFERENCES on, and adds the foreign key with the index that it may need. */
void
parse_references(Parser *parser, Changes *changes, ForeignKeyChange foreign_key,
				 const char *index_name)
{
	SchemaForeignKey *key = &foreign_key.key;
	IndexChange index = {.index = {.name = index_name, .kind = INDEX_PLAIN, .implicit = true},
						 .conditional = foreign_key.conditional};
	int parent_count = key->column_count;

	parser_expect(parser, "REFERENCES");
	key->parent_name = parser_table_word(parser);
	if (parser_accept(parser, "."))
	{
		key->parent_database = key->parent_name;
		key->parent_name = parser_table_word(parser);
	}

	/*
	 * If the parent's columns are not listed, MariaDB uses the columns with the same names as the
	 * child's.  MySQL uses the parent's primary key, which we do not know here.
	 */
	if (parser_at(parser, "("))
		key->parent_columns = parse_names(parser, &parent_count);
	else if (parser->context->flavor.mariadb)
		key->parent_columns = foreign_key.columns;
	if (parent_count != key->column_count)
		key->parent_columns = NULL;

	if (parser_accept(parser, "MATCH"))
		parser_expect(parser, "FULL|PARTIAL|SIMPLE");
	while (parser_at(parser, "ON DELETE|ON UPDATE"))
	{
		if (parser_accept(parser, "ON DELETE"))
			key->on_delete = parse_action(parser);
		else if (parser_accept(parser, "ON UPDATE"))
			key->on_update = parse_action(parser);
	}
	*APPEND(changes->foreign_keys, changes->foreign_key_count) = foreign_key;

	for (int i = 0; i < key->column_count; i++)
		add_part(&index, foreign_key.columns[i]);
	if (!parser->stored)
		*APPEND(changes->indexes, changes->index_count) = index;
}

static void
parse_foreign_key(Parser *parser, Changes *changes, const char *constraint, bool conditional)
{
	ForeignKeyChange foreign_key = {.key.name = constraint};
	const char *index_name = NULL;

	foreign_key.conditional = parser_accept(parser, "IF NOT EXISTS") || conditional;
	if (!parser_at(parser, "("))
		index_name = parser_name(parser);
	if (!constraint && parser->context->flavor.mariadb)
		foreign_key.key.name = index_name;
	foreign_key.columns = parse_names(parser, &foreign_key.key.column_count);
	parse_references(parser, changes, foreign_key, constraint ? constraint : index_name);
}

static bool
parse_index_kind(Parser *parser, IndexKind *kind)
{
	if (parser_accept(parser, "PRIMARY KEY"))
		*kind = INDEX_PRIMARY;
	else if (parser_accept(parser, "KEY|INDEX"))
		*kind = INDEX_PLAIN;
	else if (parser_accept(parser, "UNIQUE KEY|UNIQUE INDEX|UNIQUE"))
		*kind = INDEX_UNIQUE;
	else if (parser_accept(parser, "FULLTEXT KEY|FULLTEXT INDEX|FULLTEXT"))
		*kind = INDEX_FULLTEXT;
	else if (parser_accept(parser, "SPATIAL KEY|SPATIAL INDEX|SPATIAL"))
		*kind = INDEX_SPATIAL;
	else if (parser_accept(parser, "VECTOR KEY|VECTOR INDEX") ||
			 (parser_at(parser, "VECTOR (") && parser_accept(parser, "VECTOR")))
		*kind = INDEX_VECTOR;
	else
		return false;
	return true;
}

static void
parse_period(Parser *parser, Changes *changes)
{
	bool system_time = parser_at(parser, "SYSTEM_TIME");
	const char *name = parser_name(parser);
	int count;
	const char **columns = parse_names(parser, &count);

	if (count != 2)
		parser_fail(parser, "a period does not have two columns");
	else if (!system_time)
		changes->period = (Period){name, columns[0], columns[1]};
}

/*
 * Reads an index, constraint or period.  Returns false, having read nothing, if the next element of
 * the table is a column.
 */
bool
parse_constraint(Parser *parser, Changes *changes)
{
	IndexChange index = {0};
	bool is_constraint = parser_accept(parser, "CONSTRAINT");

	if (is_constraint)
	{
		index.conditional = parser_accept(parser, "IF NOT EXISTS");
		if (!parser_at(parser, "PRIMARY|UNIQUE|FOREIGN|CHECK"))
			index.index.name = parser_column_name(parser);
	}

	if (parser_accept(parser, "FOREIGN KEY"))
		parse_foreign_key(parser, changes, index.index.name, index.conditional);
	else if (parser_accept(parser, "CHECK"))
	{
		parser_skip(parser);
		parser_accept(parser, "ENFORCED|NOT ENFORCED");
		changes->adds_check = true;
	}
	else if (parser_accept(parser, "PERIOD FOR|PERIOD IF NOT EXISTS FOR"))
		parse_period(parser, changes);
	else if (parse_index_kind(parser, &index.index.kind))
	{
		index.conditional |= parser_accept(parser, "IF NOT EXISTS");
		if (!parser_at(parser, "(|USING"))
			index.index.name = parser_column_name(parser);
		parse_index_type(parser, &index);
		parse_index_body(parser, changes, &index);
	}
	else if (is_constraint)
		parser_unexpected(parser);
	else
		return false;
	return true;
}
