/*
 * watch.c
 *		Which rows of a table the log has changed since a low mark.
 *
 * A watch exists only in the stream worker's memory, and serves three purposes:
 *
 * - During a refresh, it tells which of the rows that were read from MySQL are outdated by the time
 *	 they are to be written; see copy/refresh.c.
 * - During a load, it keeps the stream from listing the same key as a suspect again and again.
 * - Near the end of a mend, it knows the few rows that may still be wrong, so that the stream can
 *	 trust all other rows; see watch_suspect_only().
 *
 * Only 64-bit hashes are kept, and their number is limited.  A watch that runs out of entries, or
 * meets a change whose row is not known, goes "blind".  It then reports every row as touched in
 * part, which is always safe: the row is read again.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "base/collation.h"
#include "base/compat.h"
#include "relation/row_hash.h"
#include "source/watch.h"
#include "write/lookup.h"

/* For all of a worker's watches together.  An entry takes up to 32 bytes. */
#define MAX_ENTRIES 1000000

/*
 * Loads may use only half of the entries.  A load holds its entries for a long time, and if it runs
 * out, it merely lists some keys twice.  A mend that gets no entries cannot end while its table is
 * busy.
 */
#define MAX_ENTRIES_FOR_LOADS (MAX_ENTRIES / 2)

typedef struct Touched
{
	uint64 hash;
	uint8 touch;
	char status;
} Touched;

#define SH_PREFIX touched
#define SH_ELEMENT_TYPE Touched
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* What a hash of a foreign key's values stands for. */
typedef enum ForeignHash
{
	HASH_OF_CASCADE = 1,

	/* These cover only the columns that are in the table's key too. */
	HASH_OF_SOME_SUSPECT,
	HASH_OF_SUSPECT_CHILDREN
} ForeignHash;

struct Watch
{
	MemoryContext context;
	MemoryContextCallback on_reset;
	const RowHasher *hasher;
	LogMarks marks;
	touched_hash *touched;
	uint32 entries;
	uint32 limit; /* it goes blind if it needs an entry while this many are in use */
	bool saw_cascade;
	bool blind;

	/* What may be wrong in the target; `suspects` is NULL if any row may be. */
	touched_hash *suspects;
	const SchemaForeignKey *suspect_foreign_key; /* by which children are suspect, or NULL */
};

static int64 entries_in_use;

static void
give_entries_back(void *watch)
{
	entries_in_use -= ((Watch *) watch)->entries;
}

Watch *
watch_create(const Shape *shape, const LogMarks *marks)
{
	MemoryContext context = AllocSetContextCreate(GetMemoryChunkContext(unconstify(Shape *, shape)),
												  "watch", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Watch *watch = palloc0(sizeof(Watch));

	watch->context = context;
	watch->on_reset = (MemoryContextCallback){give_entries_back, watch};
	MemoryContextRegisterResetCallback(context, &watch->on_reset);
	watch->hasher = row_hasher_create(shape->source, shape->source->codec.column_count);
	watch->limit = marks ? MAX_ENTRIES : MAX_ENTRIES_FOR_LOADS;
	if (marks != NULL)
	{
		watch->marks.low = marks->low;
		watch->marks.low_gtids = marks->low_gtids ? gtid_set_copy(marks->low_gtids) : NULL;
	}
	watch->touched = touched_create(context, 16, NULL);
	MemoryContextSwitchTo(caller);
	return watch;
}

void
watch_free(Watch *watch)
{
	MemoryContextDelete(watch->context);
}

bool
watch_concerns(const Watch *watch, LogPoint point, const Gtid *gtid)
{
	return !marks_include(&watch->marks, point, gtid);
}

static bool
note(Watch *watch, uint64 hash, Touch touch)
{
	Touched *entry = touched_lookup(watch->touched, hash);
	bool known;

	/*
	 * The last change decides, since a change that we could not apply makes a correct row wrong
	 * again.
	 */
	if (entry != NULL)
	{
		entry->touch = touch;
		return true;
	}
	watch->blind |= entries_in_use >= watch->limit;
	if (watch->blind)
		return false;
	touched_insert(watch->touched, hash, &known)->touch = touch;
	watch->entries++;
	entries_in_use++;
	return false;
}

bool
watch_note_key(Watch *watch, const Row *row, Touch touch)
{
	return note(watch, row_hash_key(watch->hasher, row), touch);
}

/* Texts that some collation takes as equal have the same hash. */
static uint64
hash_foreign_key(const Watch *watch, ForeignHash kind, const SchemaForeignKey *foreign_key,
				 const Row *row)
{
	const SchemaTable *definition = watch->hasher->mapping->definition;
	uint64 hash = row_hash_combine(kind, foreign_key->columns[0]);

	for (int i = 0; i < foreign_key->column_count; i++)
	{
		int column = foreign_key->columns[i];
		const text *value = (const text *) DatumGetPointer(row->values[column]);
		StringInfoData folded;

		if (kind != HASH_OF_CASCADE && !watch->hasher->mapping->key.includes[column])
			continue;
		if (row->nulls[column] || !lookup_column_is_loose(&definition->columns[column]))
		{
			hash = row_hash_combine(hash, row_hash_value(watch->hasher, row, column));
			continue;
		}
		initStringInfo(&folded);
		collation_fold(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value), &folded);
		hash = hash_bytes_extended((const unsigned char *) folded.data, folded.len, hash);
		pfree(folded.data);
	}
	return hash;
}

void
watch_note_cascade(Watch *watch, const SchemaForeignKey *foreign_key, const Row *row)
{
	watch->saw_cascade = true;
	note(watch, hash_foreign_key(watch, HASH_OF_CASCADE, foreign_key, row), TOUCH_PART);
}

void
watch_note_unknown(Watch *watch)
{
	watch->blind = true;
}

bool
watch_is_blind(const Watch *watch)
{
	return watch->blind;
}

Touch
watch_touch_of(const Watch *watch, const Row *row)
{
	const SchemaTable *definition = watch->hasher->mapping->definition;
	const Touched *entry;

	if (watch->blind)
		return TOUCH_PART;
	entry = touched_lookup(watch->touched, row_hash_key(watch->hasher, row));
	if (entry != NULL)
		return entry->touch;
	for (int i = 0; watch->saw_cascade && i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *foreign_key = &definition->foreign_keys[i];

		if (foreign_key_cascades(foreign_key) &&
			touched_lookup(watch->touched,
						   hash_foreign_key(watch, HASH_OF_CASCADE, foreign_key, row)) != NULL)
			return TOUCH_PART;
	}
	return TOUCH_NONE;
}

void
watch_suspect_all(Watch *watch)
{
	if (watch->suspects != NULL)
		touched_destroy(watch->suspects);
	watch->suspects = NULL;
	watch->suspect_foreign_key = NULL;
}

static void
add_suspect(Watch *watch, uint64 hash)
{
	touched_insert(watch->suspects, hash, &(bool){false});
}

static bool
has_suspect(const Watch *watch, ForeignHash kind, const SchemaForeignKey *foreign_key,
			const Row *row)
{
	return touched_lookup(watch->suspects, hash_foreign_key(watch, kind, foreign_key, row)) != NULL;
}

void
watch_suspect_only(Watch *watch, List *rows)
{
	const SchemaTable *definition = watch->hasher->mapping->definition;
	ListCell *cell;

	watch_suspect_all(watch);
	watch->suspects = touched_create(watch->context, list_length(rows) + 1, NULL);
	foreach(cell, rows)
	{
		add_suspect(watch, row_hash_key(watch->hasher, lfirst(cell)));
		for (int i = 0; i < definition->foreign_key_count; i++)
			if (definition->foreign_keys[i].on_update != ACTION_NONE)
				add_suspect(watch, hash_foreign_key(watch, HASH_OF_SOME_SUSPECT,
													&definition->foreign_keys[i], lfirst(cell)));
	}
}

void
watch_suspect_children_too(Watch *watch, const SchemaForeignKey *foreign_key, const Row *row)
{
	if (watch->suspect_foreign_key != NULL && watch->suspect_foreign_key != foreign_key)
		watch_suspect_all(watch);
	if (watch->suspects == NULL)
		return;
	watch->suspect_foreign_key = foreign_key;
	add_suspect(watch, hash_foreign_key(watch, HASH_OF_SUSPECT_CHILDREN, foreign_key, row));
}

bool
watch_suspects(const Watch *watch, const Row *row)
{
	return watch->suspects == NULL ||
		   touched_lookup(watch->suspects, row_hash_key(watch->hasher, row)) != NULL ||
		   (watch->suspect_foreign_key != NULL &&
			has_suspect(watch, HASH_OF_SUSPECT_CHILDREN, watch->suspect_foreign_key, row));
}

bool
watch_suspects_children(const Watch *watch, const SchemaForeignKey *foreign_key, const Row *row)
{
	const SchemaForeignKey *listed = watch->suspect_foreign_key;

	return watch->suspects == NULL ||
		   (listed != NULL && strcmp(listed->name, foreign_key->name) != 0) ||
		   has_suspect(watch, HASH_OF_SOME_SUSPECT, foreign_key, row) ||
		   has_suspect(watch, HASH_OF_SUSPECT_CHILDREN, foreign_key, row);
}
