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
	bool in_user_mapping; /* else it is an option of the foreign server */
	bool names_a_file;	  /* a path on the Postgres host, so only superusers may use it */
} DsnOptionInfo;

extern const DsnOptionInfo dsn_options[DSN_OPTION_COUNT];

/* Checked values in their canonical spelling; NULL where not given. */
typedef struct Dsn
{
	const char *values[DSN_OPTION_COUNT];
	const char *login_hint; /* the hint to give if the server refuses a stored password; or NULL */
} Dsn;

/* In order of strictness. */
typedef enum SslMode
{
	SSL_AUTOMATIC, /* the default for a local server: no TLS unless the server insists */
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
