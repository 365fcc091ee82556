/*
 * gtid.h
 *		Global transaction ids and sets of them, in MySQL's and MariaDB's forms.
 */
#ifndef BASE_GTID_H
#define BASE_GTID_H

#include "lib/stringinfo.h"

#define GTID_UUID_SIZE 16
#define GTID_TAG_SIZE 33

typedef enum GtidKind
{
	GTID_NONE, /* an anonymous transaction */
	GTID_MYSQL,
	GTID_MARIADB
} GtidKind;

typedef struct Gtid
{
	GtidKind kind;
	uint64 number;
	uint8 uuid[GTID_UUID_SIZE]; /* MySQL */
	char tag[GTID_TAG_SIZE];	/* MySQL; empty when untagged */
	uint32 domain;				/* MariaDB */
	uint32 server_id;			/* MariaDB */
} Gtid;

/*
 * A set of transactions.  For MySQL it holds intervals of numbers for each UUID and tag, and for
 * MariaDB the last transaction of each domain.  A set grows in the memory context that it was
 * created in.
 */
typedef struct GtidSet GtidSet;

extern char *gtid_format(const Gtid *gtid);
extern Gtid gtid_parse(const char *text); /* as gtid_format() wrote it */

/* Reads either server's text; "" gives an empty set, which takes GTIDs of either kind. */
extern GtidSet *gtid_set_parse(const char *text);
extern char *gtid_set_format(const GtidSet *set);
extern GtidSet *gtid_set_copy(const GtidSet *set);

/* Called for every transaction, so the next GTID in sequence is cheap.  Ignores GTID_NONE. */
extern void gtid_set_add(GtidSet *set, const Gtid *gtid);
extern void gtid_set_add_all(GtidSet *set, const GtidSet *other);
extern bool gtid_set_contains(const GtidSet *set, const Gtid *gtid);
extern bool gtid_set_contains_all(const GtidSet *set, const GtidSet *other);

/* Appends the set in MySQL's binary format, as sent in a request to stream the log. */
extern void gtid_set_encode(const GtidSet *set, StringInfo out);

#endif
