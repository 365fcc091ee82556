/*
 * spool.h
 *		Source transactions that have been read and not yet applied.
 *
 * Records are kept in memory, and spill to a temporary file if a huge transaction needs more room.
 * They can be read any number of times, so a batch that fails is tried again without asking MySQL.
 */
#ifndef LOG_SPOOL_H
#define LOG_SPOOL_H

#include "base/gtid.h"
#include "base/position.h"

/* A batch ends at the first commit after this many bytes. */
#define SPOOL_BATCH_BYTES ((size_t) 24 * 1024 * 1024)

typedef enum RecordKind
{
	RECORD_TRANSACTION, /* a SpooledTransaction; those that follow belong to it */
	RECORD_ROWS,		/* the body of a row event */
	RECORD_STATEMENT,	/* a SpooledStatement */
	RECORD_XA_START,	/* these four hold an xid */
	RECORD_XA_PREPARE,
	RECORD_XA_COMMIT,
	RECORD_XA_ROLLBACK
} RecordKind;

typedef struct SpooledTransaction
{
	LogPoint point; /* the end of its first event, which is the GTID event */
	Gtid gtid;
	uint32 timestamp;
	int64 commit_time; /* Unix microseconds */
	uint32 server_id;
	uint32 thread_id; /* 0 if not logged; MariaDB logs none for row changes */
} SpooledTransaction;

typedef struct SpoolRecord
{
	RecordKind kind;
	uint8 event_type;	/* this and the next two fields are only for RECORD_ROWS */
	int64 event_number; /* within its transaction, counting events that were left out */
	struct TableLayout *layout;
	size_t length;
	uint8 data[FLEXIBLE_ARRAY_MEMBER];
} SpoolRecord;

typedef struct SpoolMark
{
	int piece;
	size_t offset;
} SpoolMark;

typedef struct Spool Spool;

extern Spool *spool_create(void);
extern void spool_clear(Spool *spool);
extern size_t spool_size(const Spool *spool);

/* The caller fills in the record, which may move at the next call. */
extern SpoolRecord *spool_append(Spool *spool, RecordKind kind, size_t length);

extern SpoolMark spool_mark(const Spool *spool);
extern void spool_truncate(Spool *spool, SpoolMark mark);

/* Records are read a piece at a time, and last until another piece is loaded. */
typedef struct SpoolPiece
{
	const uint8 *next;
	const uint8 *end;
} SpoolPiece;

extern int spool_piece_count(const Spool *spool);
extern SpoolPiece spool_load_piece(Spool *spool, int number);

static inline size_t
spool_record_size(size_t length)
{
	return MAXALIGN(offsetof(SpoolRecord, data) + length);
}

static inline const SpoolRecord *
spool_next_record(SpoolPiece *piece)
{
	const SpoolRecord *record = (const SpoolRecord *) piece->next;

	if (piece->next == piece->end)
		return NULL;
	piece->next += spool_record_size(record->length);
	return record;
}

#endif
