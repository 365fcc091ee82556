/*
 * shim_memory.c
 *		Memory contexts for code run without a server.
 *
 * Each chunk is a malloc() of its own, so that sanitizers see its exact bounds.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/memutils.h"

#include "shim.h"

typedef struct Context
{
	MemoryContextData header;
	dlist_head chunks;
} Context;

typedef struct Chunk
{
	dlist_node link;
	size_t size;
	MemoryContext context; /* last, where Postgres 15's inline GetMemoryChunkContext() looks */
} Chunk;

static Context top = {.chunks = DLIST_STATIC_INIT(top.chunks)};

MemoryContext TopMemoryContext = &top.header;
MemoryContext CurrentMemoryContext = &top.header;
size_t shim_allocated;

MemoryContext
AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size minimum, Size initial,
							  Size maximum)
{
	Context *context = calloc(1, sizeof(Context));

	dlist_init(&context->chunks);
	context->header.parent = parent;
	context->header.nextchild = parent->firstchild;
	parent->firstchild = &context->header;
	return &context->header;
}

void
MemoryContextRegisterResetCallback(MemoryContext context, MemoryContextCallback *callback)
{
	callback->next = context->reset_cbs;
	context->reset_cbs = callback;
}

void
MemoryContextReset(MemoryContext context)
{
	dlist_mutable_iter iterator;

	while (context->firstchild != NULL)
		MemoryContextDelete(context->firstchild);
	for (; context->reset_cbs != NULL; context->reset_cbs = context->reset_cbs->next)
		context->reset_cbs->func(context->reset_cbs->arg);
	dlist_foreach_modify(iterator, &((Context *) context)->chunks)
		pfree(dlist_container(Chunk, link, iterator.cur) + 1);
}

void
MemoryContextDelete(MemoryContext context)
{
	MemoryContext *link = &context->parent->firstchild;

	MemoryContextReset(context);
	while (*link != context)
		link = &(*link)->nextchild;
	*link = context->nextchild;
	free(context);
}

#if PG_VERSION_NUM >= 160000
MemoryContext
GetMemoryChunkContext(void *pointer)
{
	return ((Chunk *) pointer - 1)->context;
}
#endif

void *
MemoryContextAllocHuge(MemoryContext context, Size size)
{
	Chunk *chunk = AllocHugeSizeIsValid(size) ? malloc(sizeof(Chunk) + size) : NULL;

	if (chunk == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	chunk->context = context;
	chunk->size = size;
	dlist_push_head(&((Context *) context)->chunks, &chunk->link);
	shim_allocated += size;
	return chunk + 1;
}

static Size
checked_size(Size size)
{
	if (!AllocSizeIsValid(size))
		elog(ERROR, "invalid memory alloc request size %zu", size);
	return size;
}

void *
MemoryContextAlloc(MemoryContext context, Size size)
{
	return MemoryContextAllocHuge(context, checked_size(size));
}

void *
MemoryContextAllocZero(MemoryContext context, Size size)
{
	return memset(MemoryContextAlloc(context, size), 0, size);
}

char *
MemoryContextStrdup(MemoryContext context, const char *text)
{
	return strcpy(MemoryContextAlloc(context, strlen(text) + 1), text);
}

void *
palloc(Size size)
{
	return MemoryContextAlloc(CurrentMemoryContext, size);
}

void *
palloc0(Size size)
{
	return MemoryContextAllocZero(CurrentMemoryContext, size);
}

void
pfree(void *pointer)
{
	Chunk *chunk = (Chunk *) pointer - 1;

	shim_allocated -= chunk->size;
	dlist_delete(&chunk->link);
	free(chunk);
}

void *
repalloc_huge(void *pointer, Size size)
{
	Chunk *chunk = (Chunk *) pointer - 1;
	void *moved = MemoryContextAllocHuge(chunk->context, size);

	memcpy(moved, pointer, Min(size, chunk->size));
	pfree(pointer);
	return moved;
}

void *
repalloc(void *pointer, Size size)
{
	return repalloc_huge(pointer, checked_size(size));
}

char *
pstrdup(const char *text)
{
	return MemoryContextStrdup(CurrentMemoryContext, text);
}

char *
pnstrdup(const char *text, Size limit)
{
	size_t length = strnlen(text, limit);

	return memcpy(palloc0(length + 1), text, length);
}
