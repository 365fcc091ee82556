/*
 * gtid.c
 *		Sets of global transaction ids.
 *
 * A GTID is a transaction number together with the "issuer" that assigned it.  A set is an array of
 * ranges of numbers, sorted by issuer and then by number, so it can be searched by bisection.
 *
 * In MySQL, an issuer is a server UUID and an optional tag, and a set is written like "uuid:1-5:8".
 * An issuer may have several ranges.  They never overlap or touch, because add_range() merges such
 * ranges, so a run of numbers is in the set only if a single range covers it.
 *
 * In MariaDB, an issuer is a replication domain, and a GTID is written "domain-server-sequence".  A
 * position names only the latest transaction of each domain, and implies all earlier transactions.
 * So a domain has exactly one range, which starts at zero and is replaced when a GTID is added.
 */
#include "postgres.h"

#include <ctype.h>

#include "base/gtid.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define UUID_PATTERN "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

/* MySQL stores the end of an interval as its last number plus one, which must fit an int64. */
#define MAX_MYSQL_NUMBER (PG_INT64_MAX - 1)

/* In the tagged binary format, this byte comes before and after the count of issuers. */
#define TAGGED_FORMAT UINT64CONST(1)

typedef struct Range
{
	uint64 first;
	Gtid last;
} Range;

struct GtidSet
{
	Range *ranges;
	int count;
	int capacity;
};

typedef struct Parser
{
	const char *text;
	const char *next;
} Parser;

static int
compare_issuers(const Gtid *a, const Gtid *b)
{
	int order;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->kind == GTID_MARIADB)
		return (a->domain > b->domain) - (a->domain < b->domain);
	order = memcmp(a->uuid, b->uuid, GTID_UUID_SIZE);
	return order != 0 ? order : strcmp(a->tag, b->tag);
}

/*
 * Returns the index of the issuer's first range that ends at or after `number`. If there is no such
 * range, returns the index at which it would be inserted.
 */
static int
search(const GtidSet *set, const Gtid *issuer, uint64 number)
{
	int low = 0;
	int high = set->count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;
		const Gtid *last = &set->ranges[middle].last;
		int order = compare_issuers(last, issuer);

		if (order < 0 || (order == 0 && last->number < number))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool
has_issuer_at(const GtidSet *set, int index, const Gtid *issuer)
{
	return index < set->count && compare_issuers(&set->ranges[index].last, issuer) == 0;
}

/*
 * Replaces the ranges from index `start` to just before `end` with one range.  If `start` equals
 * `end`, this is an insertion.
 */
static void
splice(GtidSet *set, int start, int end, const Range *range)
{
	if (start == end && set->count == set->capacity)
	{
		set->ranges = repalloc(set->ranges, sizeof(Range) * set->capacity * 2);
		set->capacity *= 2;
	}
	if (end != start + 1)
		memmove(&set->ranges[start + 1], &set->ranges[end], sizeof(Range) * (set->count - end));
	set->ranges[start] = *range;
	set->count += 1 - (end - start);
}

static void
add_range(GtidSet *set, Range range)
{
	int start = search(set, &range.last, range.first > 0 ? range.first - 1 : 0);
	int end = start;

	if (range.last.kind == GTID_MARIADB)
		end += has_issuer_at(set, start, &range.last);
	else
	{
		for (; has_issuer_at(set, end, &range.last) &&
			   set->ranges[end].first <= range.last.number + 1;
			 end++)
		{
			range.first = Min(range.first, set->ranges[end].first);
			range.last.number = Max(range.last.number, set->ranges[end].last.number);
		}
	}
	splice(set, start, end, &range);
}

static bool
contains_range(const GtidSet *set, const Range *range)
{
	int index = search(set, &range->last, range->last.number);

	return has_issuer_at(set, index, &range->last) && set->ranges[index].first <= range->first;
}

static Range
range_of(const Gtid *gtid)
{
	return (Range){.first = gtid->kind == GTID_MARIADB ? 0 : gtid->number, .last = *gtid};
}

static GtidSet *
create_set(int capacity)
{
	GtidSet *set = palloc0(sizeof(GtidSet));

	set->capacity = Max(capacity, 4);
	set->ranges = palloc(sizeof(Range) * set->capacity);
	return set;
}

GtidSet *
gtid_set_copy(const GtidSet *set)
{
	GtidSet *copy = create_set(set->count);

	memcpy(copy->ranges, set->ranges, sizeof(Range) * set->count);
	copy->count = set->count;
	return copy;
}

void
gtid_set_add(GtidSet *set, const Gtid *gtid)
{
	if (gtid->kind != GTID_NONE)
		add_range(set, range_of(gtid));
}

void
gtid_set_add_all(GtidSet *set, const GtidSet *other)
{
	/*
	 * add_range() overwrites a MariaDB domain's range, so skip ranges that the set already
	 * contains.  Otherwise the domain could move backwards.
	 */
	for (int i = 0; i < other->count; i++)
		if (!contains_range(set, &other->ranges[i]))
			add_range(set, other->ranges[i]);
}

bool
gtid_set_contains(const GtidSet *set, const Gtid *gtid)
{
	Range range = range_of(gtid);

	return contains_range(set, &range);
}

bool
gtid_set_contains_all(const GtidSet *set, const GtidSet *other)
{
	for (int i = 0; i < other->count; i++)
		if (!contains_range(set, &other->ranges[i]))
			return false;
	return true;
}

static void
require(const Parser *parser, bool condition)
{
	if (!condition)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			 errmsg("invalid GTID set \"%s\"", parser->text),
			 errhint(
				 "Write uuid:1-5:8 for MySQL, or domain-server-sequence for MariaDB, with commas between entries.")));
}

/* Skips a separator and the spaces around it, if it comes next. */
static bool
skip(Parser *parser, char separator)
{
	parser->next += strspn(parser->next, SPACES);
	if (*parser->next != separator)
		return false;
	parser->next += 1 + strspn(parser->next + 1, SPACES);
	return true;
}

static uint64
parse_number(Parser *parser, uint64 min, uint64 max)
{
	char *end;
	uint64 number;

	require(parser, isdigit((unsigned char) *parser->next));
	errno = 0;
	number = strtoull(parser->next, &end, 10);
	require(parser, errno == 0 && number >= min && number <= max);
	parser->next = end;
	return number;
}

/* Reads a UUID, if one comes next. */
static bool
parse_uuid(Parser *parser, uint8 *uuid)
{
	const char *next = parser->next;
	int digits = 0;

	for (const char *pattern = UUID_PATTERN; *pattern != '\0'; pattern++, next++)
	{
		unsigned char c = pg_ascii_tolower(*next);

		if (*pattern == '-' ? c != '-' : !isxdigit(c))
			return false;
		if (c != '-')
		{
			uuid[digits / 2] = uuid[digits / 2] << 4 | (isdigit(c) ? c - '0' : c - 'a' + 10);
			digits++;
		}
	}
	parser->next = next;
	return true;
}

static void
parse_tag(Parser *parser, char *tag)
{
	size_t length =
		strspn(parser->next, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS);

	require(parser, length > 0 && length < GTID_TAG_SIZE);
	for (size_t i = 0; i < length; i++)
		tag[i] = pg_ascii_tolower(*parser->next++);
	tag[length] = '\0';
}

/* Reads one comma-separated entry: a MariaDB GTID, or a UUID with its tags and intervals. */
static void
parse_entry(Parser *parser, GtidSet *set)
{
	Range range = {0};

	if (!parse_uuid(parser, range.last.uuid))
	{
		range.last = (Gtid){.kind = GTID_MARIADB};
		range.last.domain = parse_number(parser, 0, PG_UINT32_MAX);
		require(parser, skip(parser, '-'));
		range.last.server_id = parse_number(parser, 0, PG_UINT32_MAX);
		require(parser, skip(parser, '-'));
		range.last.number = parse_number(parser, 0, PG_UINT64_MAX);
		if (!contains_range(set, &range))
			add_range(set, range);
		return;
	}

	range.last.kind = GTID_MYSQL;
	require(parser, skip(parser, ':'));
	do
	{
		if (!isdigit((unsigned char) *parser->next))
		{
			parse_tag(parser, range.last.tag);
			require(parser, skip(parser, ':'));
		}
		range.first = range.last.number = parse_number(parser, 1, MAX_MYSQL_NUMBER);
		if (skip(parser, '-'))
			range.last.number = parse_number(parser, range.first, MAX_MYSQL_NUMBER);
		add_range(set, range);
	} while (skip(parser, ':'));
}

GtidSet *
gtid_set_parse(const char *text)
{
	Parser parser = {.text = text, .next = text + strspn(text, SPACES)};
	GtidSet *set = create_set(0);

	if (*parser.next == '\0')
		return set;
	do
		parse_entry(&parser, set);
	while (skip(&parser, ','));
	require(&parser, *parser.next == '\0');
	require(&parser, set->ranges[0].last.kind == set->ranges[set->count - 1].last.kind);
	return set;
}

Gtid
gtid_parse(const char *text)
{
	const GtidSet *set = gtid_set_parse(text);

	require(&(Parser){.text = text}, set->count == 1);
	return set->ranges[0].last;
}

/* A set is formatted at every commit, so avoid the cost of calling printf() for each byte. */
static void
format_uuid(StringInfo out, const uint8 *uuid)
{
	char text[] = UUID_PATTERN;
	int digit = 0;

	for (char *next = text; *next != '\0'; next++)
	{
		if (*next == '-')
			continue;
		*next = (DIGITS "abcdef")[(uuid[digit / 2] >> (digit % 2 == 0 ? 4 : 0)) & 0xF];
		digit++;
	}
	appendStringInfoString(out, text);
}

/*
 * Appends a range as text.  `previous` is the last GTID of the preceding range, or NULL.  The UUID
 * and the tag are omitted where they are the same as in `previous`.
 */
static void
format_range(StringInfo out, const Range *range, const Gtid *previous)
{
	const Gtid *last = &range->last;
	bool continues = previous != NULL && previous->kind == GTID_MYSQL && last->kind == GTID_MYSQL &&
					 memcmp(previous->uuid, last->uuid, GTID_UUID_SIZE) == 0;

	if (previous != NULL && !continues)
		appendStringInfoChar(out, ',');
	if (last->kind == GTID_MARIADB)
	{
		appendStringInfo(out, "%u-%u-" UINT64_FORMAT, last->domain, last->server_id, last->number);
		return;
	}

	if (!continues)
		format_uuid(out, last->uuid);
	if (strcmp(last->tag, continues ? previous->tag : "") != 0)
		appendStringInfo(out, ":%s", last->tag);
	appendStringInfo(out, ":" UINT64_FORMAT, range->first);
	if (last->number != range->first)
		appendStringInfo(out, "-" UINT64_FORMAT, last->number);
}

char *
gtid_format(const Gtid *gtid)
{
	Range range = range_of(gtid);
	StringInfoData out;

	if (gtid->kind == GTID_NONE)
		return pstrdup("ANONYMOUS");
	initStringInfo(&out);
	format_range(&out, &range, NULL);
	return out.data;
}

char *
gtid_set_format(const GtidSet *set)
{
	StringInfoData out;

	initStringInfo(&out);
	for (int i = 0; i < set->count; i++)
		format_range(&out, &set->ranges[i], i > 0 ? &set->ranges[i - 1].last : NULL);
	return out.data;
}

static void
encode_number(StringInfo out, uint64 number)
{
	for (int shift = 0; shift < 64; shift += 8)
		appendStringInfoChar(out, (char) (number >> shift));
}

/* The index after the last range that has the issuer of the one at `start`. */
static int
issuer_end(const GtidSet *set, int start)
{
	int end = start + 1;

	while (has_issuer_at(set, end, &set->ranges[start].last))
		end++;
	return end;
}

/*
 * Servers before 8.3 know only the format without tags, so we use that format unless the set has a
 * tag.  binlog/earlier_gtids.c describes the layout.
 */
void
gtid_set_encode(const GtidSet *set, StringInfo out)
{
	uint64 issuers = 0;
	bool tagged = false;

	for (int i = 0; i < set->count; i = issuer_end(set, i))
	{
		if (set->ranges[i].last.kind != GTID_MYSQL)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("cannot use MariaDB GTIDs with a MySQL server")));
		tagged |= set->ranges[i].last.tag[0] != '\0';
		issuers++;
	}
	encode_number(out, tagged ? TAGGED_FORMAT << 56 | issuers << 8 | TAGGED_FORMAT : issuers);

	for (int i = 0; i < set->count;)
	{
		const Gtid *issuer = &set->ranges[i].last;
		int end = issuer_end(set, i);

		appendBinaryStringInfo(out, (const char *) issuer->uuid, GTID_UUID_SIZE);
		if (tagged)
		{
			appendStringInfoChar(out, (char) (strlen(issuer->tag) * 2));
			appendStringInfoString(out, issuer->tag);
		}
		encode_number(out, end - i);
		for (; i < end; i++)
		{
			encode_number(out, set->ranges[i].first);
			encode_number(out, set->ranges[i].last.number + 1);
		}
	}
}
