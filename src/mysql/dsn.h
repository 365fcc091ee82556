/*
 * dsn.h
 *		Connection strings, and the options that they stand for.
 */
#ifndef MYSQL_DSN_H
#define MYSQL_DSN_H

typedef enum DsnOption
{
	DSN_HOST,
	DSN_PORT,
	DSN_SOCKET,
	DSN_DATABASE,
	DSN_USER,
	DSN_PASSWORD,
	DSN_SSL_MODE,
	DSN_SSL_CA,
	DSN_SSL_CERT,
	DSN_SSL_KEY,
	DSN_CONNECT_TIMEOUT,
	DSN_OPTION_COUNT
} DsnOption;

typedef struct DsnOptionInfo
{
	const char *name;	  /* as an option of a foreign server or user mapping */
	bool in_user_mapping; /* else on the server */
	bool names_a_file;	  /* on the Postgres host, so for superusers only */
} DsnOptionInfo;

extern const DsnOptionInfo dsn_options[DSN_OPTION_COUNT];

/* Checked values in their canonical spelling; NULL where not given. */
typedef struct Dsn
{
	const char *values[DSN_OPTION_COUNT];
	const char *login_hint; /* for a password that is refused but once worked; or NULL */
} Dsn;

/* In order of strictness. */
typedef enum SslMode
{
	SSL_AUTOMATIC, /* not given, on a local link: plaintext unless the server insists */
	SSL_DISABLED,
	SSL_PREFERRED,
	SSL_REQUIRED,
	SSL_VERIFY_CA,
	SSL_VERIFY_IDENTITY
} SslMode;

/* Raises on bad input, without ever quoting anything that may be part of a password. */
extern Dsn *dsn_parse(const char *text);

/* Checks and stores one option by name, and says which it was.  Raises if it is unknown or bad. */
extern DsnOption dsn_set_option(Dsn *dsn, const char *name, const char *value);

/* As a mysql:// URL with no password, for views and messages. */
extern char *dsn_describe(const Dsn *dsn);

/* What to connect with: the option if it was given, else its default. */
extern const char *dsn_host(const Dsn *dsn);
extern int dsn_port(const Dsn *dsn);
extern int dsn_connect_timeout(const Dsn *dsn);
extern SslMode dsn_ssl_mode(const Dsn *dsn);

#endif
