/*
 * allowance.h
 *		How long the stream worker may spend on one target, while all its other tables wait.
 */
#ifndef TARGET_ALLOWANCE_H
#define TARGET_ALLOWANCE_H

/* Puts the limits in force for this process.  Other processes take as long as their work needs. */
extern void allowance_impose(void);
extern bool allowance_is_imposed(void);

/*
 * Runs work on a target, which must not talk to MySQL.  If that takes too long, or a lock is not to
 * be had, rolls it back and returns the error; else NULL.  Raises any other error.
 */
extern ErrorData *allowance_try(Oid target, void (*work)(void *arg), void *arg);

/* How long other work may wait for a lock now.  The caller must report a wait that times out. */
extern int allowance_for_ddl_ms(void);
extern int allowance_for_rows_ms(void);
extern void allowance_note_vain_wait(void);

#endif
