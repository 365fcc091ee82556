/*
 * parse_column.c
 *		A column's definition: its attributes, and the keys that they declare.
 */
#include "postgres.h"

#include "schema/changes.h"

static void
parse_generation(Parser *parser, SchemaColumn *column)
{
	if (parser_accept(parser, "ROW START"))
		column->row_start = column->not_null = true;
	else if (parser_accept(parser, "ROW END"))
		column->row_end = column->not_null = true;
	else
		column->generated = expression_parse_text(parser);
}

/*
 * MariaDB has no real JSON type.  A LONGTEXT column counts as JSON if the CHECK in its own
 * definition is exactly json_valid() of that column.
 */
static void
parse_check(Parser *parser, Changes *changes, ColumnChange *change)
{
	Expression check = expression_parse(parser);

	changes->adds_check = true;
	change->checked_as_json = parser->context->flavor.mariadb && check.count == 4 &&
							  token_is(check.tokens[0], "JSON_VALID") &&
							  token_is_name(check.tokens[2]) &&
							  schema_names_equal(check.tokens[2].text.data, change->column.name);
}

static void
parse_inline_references(Parser *parser, Changes *changes, const ColumnChange *change,
						const char *name)
{
	ForeignKeyChange foreign_key = {.key.name = name, .conditional = change->conditional};
	Changes ignored = {0};
	bool honoured = flavor_has(parser->context->flavor, TRAIT_INLINE_REFERENCES);

	*APPEND(foreign_key.columns, foreign_key.key.column_count) = change->column.name;
	parse_references(parser, honoured ? changes : &ignored, foreign_key, name);
}

/* Skips an attribute that has no bearing on a column's values. */
static bool
skip_attribute(Parser *parser)
{
	if (parser_accept(parser, "COLUMN_FORMAT|STORAGE|SRID"))
		parser_take(parser);
	else if (parser_accept(parser, "ENGINE_ATTRIBUTE|SECONDARY_ENGINE_ATTRIBUTE") ||
			 (parser->context->flavor.mariadb && token_is_name(parser_peek(parser, 0)) &&
			  token_is(parser_peek(parser, 1), "=") && parser_name(parser)))
	{
		parser_accept(parser, "=");
		parser_take(parser);
	}
	else
		return parser_accept(
			parser,
			"VIRTUAL|STORED|PERSISTENT|ENFORCED|NOT ENFORCED|NOT SECONDARY|WITHOUT SYSTEM VERSIONING|ENABLE");
	return true;
}

static bool
parse_attribute(Parser *parser, Changes *changes, ColumnChange *change, bool *primary, bool *unique)
{
	SchemaColumn *column = &change->column;

	if (parser_accept(parser, "NOT NULL"))
		column->not_null = true;
	else if (parser_accept(parser, "NULL"))
	{
		column->not_null = false;
		change->explicit_null = true;
	}
	else if (parser_accept(parser, "DEFAULT"))
		change->default_value = parse_default(parser);
	else if (parser_accept(parser, "ON UPDATE"))
	{
		if (parse_default(parser).kind != LITERAL_NOW)
			parser_fail(parser, "ON UPDATE is not followed by the current time");
		column->on_update_now = true;
	}
	else if (parser_accept(parser, "AUTO_INCREMENT"))
	{
		column->auto_increment = true;
		column->not_null |= !parser->context->shown;
	}
	else if (parser_accept(parser, "SERIAL DEFAULT VALUE"))
		column->auto_increment = column->not_null = *unique = true;
	else if (parser_accept(parser, "PRIMARY KEY|KEY"))
		column->not_null = *primary = true;
	else if (parser_accept(parser, "UNIQUE KEY|UNIQUE"))
		*unique = true;
	else if (parser_accept(parser, "COMMENT"))
		column->comment = parser_comment(parser);
	else if (parser_at(parser, "VISIBLE|INVISIBLE"))
		column->invisible = token_is(parser_take(parser), "INVISIBLE");
	else if (parser_accept(parser, "COMPRESSED"))
	{
		column->compressed = true;
		if (parser_accept(parser, "="))
			parser_name(parser);
	}
	else if (parser_accept(parser, "GENERATED ALWAYS AS|AS"))
		parse_generation(parser, column);
	else if (parser_accept(parser, "WITH SYSTEM VERSIONING"))
		changes->adds_versioning |= changes->creates;
	else if (parser_at(parser, "CONSTRAINT|CHECK|REFERENCES"))
	{
		const char *name = NULL;

		if (parser_accept(parser, "CONSTRAINT") && !parser_at(parser, "CHECK|REFERENCES"))
			name = parser_name(parser);
		if (parser_accept(parser, "CHECK"))
			parse_check(parser, changes, change);
		else
			parse_inline_references(parser, changes, change, name);
	}
	else
		return parse_charset_attribute(parser, &change->charset) || skip_attribute(parser);
	return true;
}

ColumnChange *
parse_column(Parser *parser, Changes *changes, const char *name, bool conditional)
{
	ColumnChange *change = APPEND(changes->columns, changes->column_count);
	bool primary = false;
	bool unique = false;

	change->column.name = name;
	change->conditional = conditional;
	if (parser_accept(parser, "SERIAL"))
	{
		change->column.kind = COLUMN_BIGINT;
		change->column.is_unsigned = true;
		change->column.auto_increment = change->column.not_null = unique = true;
	}
	else
		parse_type(parser, change);
	while (parse_attribute(parser, changes, change, &primary, &unique))
		;

	/* For a column that is both PRIMARY KEY and UNIQUE, MariaDB creates only the primary key. */
	if (primary)
		changes_add_column_key(changes, change, INDEX_PRIMARY);
	if (unique && !(primary && parser->context->flavor.mariadb))
		changes_add_column_key(changes, change, INDEX_UNIQUE);
	return change;
}
