/*
 * ddl_ban.h
 *		Keeping users' code from running DDL.
 */
#ifndef TARGET_DDL_BAN_H
#define TARGET_DDL_BAN_H

typedef enum DdlBan
{
	BAN_NONE,
	BAN_NESTED, /* we may run DDL, but the functions that it calls may not */
	BAN_ALL,
} DdlBan;

/* Returns the ban that was in force.  The caller must restore that, also after an error. */
extern DdlBan ddl_ban_set(DdlBan ban);

#endif
