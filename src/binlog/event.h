/*
 * event.h
 *		Bytes of the binary log to events.
 *
 * Damaged or truncated input raises ERRCODE_DATA_CORRUPTED.  An event of an unknown type raises
 * ERRCODE_FEATURE_NOT_SUPPORTED, unless the log marks it as ignorable.
 */
#ifndef BINLOG_EVENT_H
#define BINLOG_EVENT_H

#include "base/flavor.h"
#include "base/gtid.h"

typedef enum EventKind
{
	EVENT_OTHER, /* known, and changes no data */
	EVENT_FORMAT,
	EVENT_ROTATE,
	EVENT_HEARTBEAT,
	EVENT_GTID,	  /* opens every transaction, anonymous ones too */
	EVENT_QUERY,  /* any statement logged as text, LOAD DATA included */
	EVENT_COMMIT, /* XID */
	EVENT_XA_PREPARE,
	EVENT_TABLE_MAP,
	EVENT_ROWS,
	EVENT_INCIDENT /* the server admits that changes are missing from its log */
} EventKind;

/* What the log says about the session that ran a statement. */
typedef struct QueryEvent
{
	const char *database; /* the session's default database, or "" */
	const char *text;	  /* in the client's character set; may hold NULs */
	size_t length;
	uint32 thread_id;
	uint16 error_code;
	bool session_specific; /* depends on the session, as when it uses a temporary table */
	bool is_atomic_ddl;	   /* it committed along with a change to MySQL's data dictionary */
	uint64 sql_mode;
	int client_collation; /* collation ids; 0 when not logged */
	int connection_collation;
	int server_collation;
	int utf8mb4_collation; /* default_collation_for_utf8mb4 */
	const char *time_zone; /* NULL when not logged */
	uint32 microseconds;
	int explicit_defaults_for_timestamp; /* 0, 1, or -1 when not logged */

	/*
	 * The databases of all tables that the statement opened, even just for reading, as a series of
	 * NUL-terminated names.  Only MySQL logs this list.  It logs an empty list if there are too
	 * many databases, or if a foreign key refers to one of the tables.
	 */
	const char *accessed; /* NULL if the event has no list, not even an empty one */
	size_t accessed_size; /* in bytes; 0 if the list is empty or missing */
} QueryEvent;

/* Everything that an event points to lasts until the decoder's next call. */
typedef struct Event
{
	EventKind kind;
	uint32 timestamp;
	uint32 server_id;
	uint32 end_offset; /* low 32 bits; 0 for an event that has no place in the file */
	uint8 type;		   /* as logged */
	const uint8 *body; /* between the common header and the checksum */
	size_t body_length;
	union
	{
		struct
		{
			const char *file_name;
			uint64 offset; /* a heartbeat may carry only the low 32 bits */
		} place;		   /* EVENT_ROTATE, EVENT_HEARTBEAT */
		struct
		{
			Gtid id;
			bool opens_transaction; /* MariaDB, which logs no BEGIN or XA START */
			bool uncommitted_alter; /* MariaDB's START ALTER or ROLLBACK ALTER: no effect */
			const char *xid;		/* MariaDB: the XA transaction that is being prepared */
			int64 commit_time;		/* Unix microseconds; 0 when not logged */
		} gtid;
		Flavor format; /* of the server that wrote the file */
		QueryEvent query;
		struct
		{
			bool one_phase;
			const char *xid; /* spelt as in a logged XA COMMIT: X'..',X'..',1 */
		} xa;
		struct
		{
			uint64 id;
			const char *database; /* EVENT_TABLE_MAP only */
			const char *name;
		} table; /* EVENT_TABLE_MAP, EVENT_ROWS; table_map.h and rows.h read the bodies */
	};
} Event;

typedef struct EventDecoder EventDecoder;

/*
 * Creates a decoder in the current memory context, which also owns its decompression state.
 * `checksummed` says whether the events that precede the first format event have checksums.
 */
extern EventDecoder *event_decoder_create(bool checksummed);

/* Hands over one logged event, which must last until event_decoder_next() has returned false. */
extern void event_decoder_feed(EventDecoder *decoder, const uint8 *bytes, size_t length);

/*
 * Returns the next event in *event, or false if the decoder must be fed again.  Ordinary input
 * yields one event.  A compressed transaction yields the events inside it one at a time, so memory
 * does not grow with their number.  The last of them gets the end_offset of the compressed
 * transaction, and the others get 0.
 */
extern bool event_decoder_next(EventDecoder *decoder, Event *event);

/* Whether a file ends here without naming the next, because the server stopped. */
extern bool event_is_shutdown(const Event *event);

/*
 * If the event lists the transactions of earlier files (PREVIOUS_GTIDS or GTID_LIST), returns a set
 * that holds the last GTID of each interval or domain in the list.  Returns NULL for any other
 * event.
 */
extern GtidSet *event_earlier_gtids(const Event *event);

#endif
