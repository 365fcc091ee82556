/*
 * compat.h
 *		What differs between the supported versions of Postgres.
 */
#ifndef BASE_COMPAT_H
#define BASE_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "mysql_cdc needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define FileLocator RelFileLocator
#define file_locator_of(relation) ((relation)->rd_locator)
#define CHECK_PERMS_PARAMETERS List *range_table, List *permissions, bool raises
#define CHECK_PERMS_ARGUMENTS range_table, permissions, raises
#define IndexesToUpdate TU_UpdateIndexes
#define ONLY_SUMMARIZING(indexes) ((indexes) == TU_Summarizing)
#define IS_SUMMARIZING(index_info) ((index_info)->ii_Summarizing)
#define begin_materialized_result(fcinfo) InitMaterializedSRF(fcinfo, 0)
#define define_index(heap, statement)                                                              \
	DefineIndex(heap, statement, InvalidOid, InvalidOid, InvalidOid, -1, false, false, false,      \
				false, true)
#define index_new_tuple(relation, slot, executor)                                                  \
	ExecInsertIndexTuples(relation, slot, executor, false, false, NULL, NIL, false)
#else
#define FileLocator RelFileNode
#define file_locator_of(relation) ((relation)->rd_node)
#define CHECK_PERMS_PARAMETERS List *range_table, bool raises
#define CHECK_PERMS_ARGUMENTS range_table, raises
#define member_can_set_role is_member_of_role
#define IndexesToUpdate bool
#define ONLY_SUMMARIZING(indexes) false
#define IS_SUMMARIZING(index_info) false
#define begin_materialized_result(fcinfo) SetSingleFuncCall(fcinfo, 0)
#define define_index(heap, statement)                                                              \
	DefineIndex(heap, statement, InvalidOid, InvalidOid, InvalidOid, false, false, false, false,   \
				true)
#define index_new_tuple(relation, slot, executor)                                                  \
	ExecInsertIndexTuples(relation, slot, executor, false, false, NULL, NIL)
#endif

#if PG_VERSION_NUM >= 170000
#define log_transactional_message(prefix, content, size)                                           \
	LogLogicalMessage(prefix, content, size, true, false)
#else
#define log_transactional_message(prefix, content, size)                                           \
	LogLogicalMessage(prefix, content, size, true)
#endif

#if PG_VERSION_NUM >= 180000
#define begin_index_scan(heap, index, snapshot, keys)                                              \
	index_beginscan(heap, index, snapshot, NULL, keys, 0)
#define mark_enforced(constraint) ((constraint)->is_enforced = true)
#else
#define begin_index_scan(heap, index, snapshot, keys)                                              \
	index_beginscan(heap, index, snapshot, keys, 0)
#define mark_enforced(constraint) ((void) 0)
#endif

#endif
