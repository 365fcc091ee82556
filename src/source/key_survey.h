/*
 * key_survey.h
 *		Telling which tables of a database lack a usable key.
 */
#ifndef SOURCE_KEY_SURVEY_H
#define SOURCE_KEY_SURVEY_H

#include "mysql/requirements.h"

/* Connects, and reports on the DSN's database.  The requirement always counts as met. */
extern Requirement *key_survey(const Dsn *dsn);

#endif
