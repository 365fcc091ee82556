/*
 * dsn.c
 *		Parses connection strings (DSNs), in the forms that MySQL's drivers use.
 *
 * Users should be able to paste the string that their application already has.  So we accept a URL,
 * with or without "jdbc:", and Go's user:password@tcp(host:port)/database.  We also accept other
 * drivers' names for our options, and ignore the options that only tune those drivers.  An unknown
 * option is an error, since it might have been meant to make the link secure.
 *
 * People seldom escape their passwords, which may therefore contain any of @ / ? & or :. So the
 * string is cut from the outside in: the options start at the first "?name=", and the user and
 * password end at the last "@" before them.  If that guess is wrong, a piece of the password can
 * land in any field.  So no error here quotes the string.  The one exception is the name of an
 * unknown option, where we can tell that it is no such piece.
 */
#include "postgres.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <sys/un.h>

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "mysql/dsn.h"
#include "report/hint.h"

#define DEFAULT_HOST "localhost"
#define DEFAULT_PORT 3306
#define DEFAULT_CONNECT_TIMEOUT 10
#define MAX_CONNECT_TIMEOUT 3600
#define MAX_HOST_LENGTH 255

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS
#define NAME_CHARACTERS ALPHANUMERICS "-_."

#define FORM_HINT                                                                                  \
	"Write mysql://user:password@host:port/database, with percent-escapes for any of @ / ? & % in a name or password."

const DsnOptionInfo dsn_options[DSN_OPTION_COUNT] = {
	[DSN_HOST] = {.name = "host"},
	[DSN_PORT] = {.name = "port"},
	[DSN_SOCKET] = {.name = "socket", .names_a_file = true},
	[DSN_DATABASE] = {.name = "database"},
	[DSN_USER] = {.name = "user", .in_user_mapping = true},
	[DSN_PASSWORD] = {.name = "password", .in_user_mapping = true},
	[DSN_SSL_MODE] = {.name = "ssl_mode"},
	[DSN_SSL_CA] = {.name = "ssl_ca", .names_a_file = true},
	[DSN_SSL_CERT] = {.name = "ssl_cert", .in_user_mapping = true, .names_a_file = true},
	[DSN_SSL_KEY] = {.name = "ssl_key", .in_user_mapping = true, .names_a_file = true},
	[DSN_CONNECT_TIMEOUT] = {.name = "connect_timeout"},
};

/* The lists of words below are matched by is_among(). */
static const char *const option_spellings[DSN_OPTION_COUNT] = {
	[DSN_HOST] = "host",
	[DSN_PORT] = "port",
	[DSN_SOCKET] = "socket unixsocket socketpath localsocket",
	[DSN_DATABASE] = "database dbname db",
	[DSN_USER] = "user username",
	[DSN_PASSWORD] = "password passwd pwd",
	[DSN_SSL_MODE] = "sslmode ssl usessl",
	[DSN_SSL_CA] = "sslca sslrootcert serversslcert",
	[DSN_SSL_CERT] = "sslcert",
	[DSN_SSL_KEY] = "sslkey",
	[DSN_CONNECT_TIMEOUT] = "connecttimeout",
};

static const struct
{
	const char *name;
	const char *spellings;
} ssl_modes[] = {
	[SSL_DISABLED] = {"disabled", "disabled disable false off no none 0"},
	[SSL_PREFERRED] = {"preferred", "preferred prefer"},
	[SSL_REQUIRED] = {"required", "required require true on yes 1 skipverify trust"},
	[SSL_VERIFY_CA] = {"verify_ca", "verifyca"},
	[SSL_VERIFY_IDENTITY] = {"verify_identity", "verifyidentity verifyfull"},
};

/* Boolean options of other drivers.  When true, each demands at least this ssl_mode. */
static const char *const ssl_switches[] = {
	[SSL_REQUIRED] = "requiressl",
	[SSL_VERIFY_CA] = "verifyservercertificate sslverifycert",
	[SSL_VERIFY_IDENTITY] = "sslverifyidentity sslverifyservercert",
};

/* Options that we ignore: they tune other drivers, or set what connect.c sets in any case. */
static const char ignored_options[] =
	"allowmultiqueries allownativepasswords allowpublickeyretrieval autocommit autoreconnect "
	"cacheprepstmts characterencoding charactersetresults charset checkconnliveness "
	"clientfoundrows collation columnswithalias compress connectioncollation connectionlimit "
	"connectiontimezone createdatabaseifnotexist encoding failoverreadonly getserverpublickey "
	"interpolateparams loc maxallowedpacket maxreconnects multiplestatements multistatements "
	"parsetime pool pooltimeout prepstmtcachesize prepstmtcachesqllimit readtimeout reconnect "
	"rejectreadonly rewritebatchedstatements servertimezone serverversion sockettimeout sqlmode "
	"statementcachesize maxconnectionlifetime maxidleconnectionlifetime prefersocket "
	"tcpkeepalive timezone tinyint1isbit usecompression usecursorfetch "
	"usejdbccomplianttimezoneshift uselegacydatetimecode useserverprepstmts useunicode "
	"writetimeout zerodatetimebehavior";

static const char true_words[] = "true on yes 1";

static __attribute__((noreturn)) void
refuse(const char *detail, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid MySQL connection settings"),
			 errdetail("%s", detail), errhint("%s", hint), errhidestmt(true)));
}

/* Whether a word is in a list with spaces between, ignoring its case, hyphens and underscores. */
static bool
is_among(const char *word, const char *list)
{
	while (list != NULL && *list != '\0')
	{
		const char *end = list + strcspn(list, " ");
		const char *next = word + strspn(word, "-_");

		for (; list < end && pg_ascii_tolower(*next) == (unsigned char) *list; list++)
			next += 1 + strspn(next + 1, "-_");
		if (list == end && *next == '\0')
			return true;
		list = end + (*end == ' ');
	}
	return false;
}

static bool
consists_of(const char *text, const char *characters)
{
	return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

static SslMode
find_ssl_mode(const char *value)
{
	for (SslMode mode = SSL_DISABLED; mode <= SSL_VERIFY_IDENTITY; mode++)
		if (is_among(value, ssl_modes[mode].spellings))
			return mode;
	refuse("The TLS mode is not known.",
		   "Set ssl_mode to disabled, preferred, required, verify_ca or verify_identity.");
}

static char *
check_number(DsnOption option, const char *value, long max)
{
	long number = consists_of(value, DIGITS) ? strtol(value, NULL, 10) : 0;

	if (number < 1 || number > max)
		refuse(psprintf("The %s is not a number from 1 to %ld.", dsn_options[option].name, max),
			   FORM_HINT);
	return psprintf("%ld", number);
}

/*
 * Accepts only a plain host name or an IP address.  Connector/C would find options, lists of hosts
 * and plugin names in a host string that had other characters.
 */
static char *
check_host(const char *value)
{
	size_t length = strlen(value);
	bool bracketed = value[0] == '[' && value[length - 1] == ']';
	char *host = bracketed ? pnstrdup(value + 1, length - 2) : pstrdup(value);
	size_t zone = strcspn(host, "%");
	struct in6_addr address;
	bool is_ipv6 = inet_pton(AF_INET6, pnstrdup(host, zone), &address) == 1 &&
				   (host[zone] == '\0' || consists_of(host + zone + 1, NAME_CHARACTERS));

	if (length > MAX_HOST_LENGTH || !(is_ipv6 || consists_of(value, NAME_CHARACTERS)))
		refuse("The host is not a single name or IP address.", FORM_HINT);
	for (size_t i = 0; i < zone; i++)
		host[i] = pg_ascii_tolower(host[i]);
	return host;
}

/* The canonical spelling of a value.  An empty one counts as not given. */
static const char *
check_value(DsnOption option, const char *value)
{
	int length = strlen(value);

	if (length == 0)
		return NULL;
	if (pg_encoding_verifymbstr(PG_UTF8, value, length) != length)
		refuse(psprintf("The %s is not valid UTF-8.", dsn_options[option].name), FORM_HINT);

	switch (option)
	{
		case DSN_HOST:
			return check_host(value);
		case DSN_PORT:
			return check_number(option, value, PG_UINT16_MAX);
		case DSN_CONNECT_TIMEOUT:
			return check_number(option, value, MAX_CONNECT_TIMEOUT);
		case DSN_SSL_MODE:
			return ssl_modes[find_ssl_mode(value)].name;
		case DSN_SOCKET:
			if (value[0] != '/' || length >= (int) sizeof(((struct sockaddr_un *) NULL)->sun_path))
				refuse("The socket's path is not absolute, or is too long.",
					   "Give a path such as /run/mysqld/mysqld.sock.");
			return pstrdup(value);
		default:
			return pstrdup(value);
	}
}

static void
store(Dsn *dsn, DsnOption option, const char *value)
{
	dsn->values[option] = check_value(option, value);
}

static char *
list_options(void)
{
	StringInfoData hint;

	initStringInfo(&hint);
	for (int i = 0; i < DSN_OPTION_COUNT; i++)
		appendStringInfo(&hint, "%s%s", i == 0 ? "The options are " : ", ", dsn_options[i].name);
	appendStringInfoChar(&hint, '.');
	return hint.data;
}

DsnOption
dsn_set_option(Dsn *dsn, const char *name, const char *value)
{
	for (DsnOption option = 0; option < DSN_OPTION_COUNT; option++)
	{
		if (strcmp(name, dsn_options[option].name) == 0)
		{
			store(dsn, option, value);
			return option;
		}
	}
	ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_OPTION_NAME), errmsg("invalid option \"%s\"", name),
					errhint("%s", list_options()), errhidestmt(true)));
}

/* Undoes percent-escapes in place.  A percent sign that starts none stands for itself. */
static char *
unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in != '\0'; out++)
	{
		if (in[0] == '%' && isxdigit((unsigned char) in[1]) && isxdigit((unsigned char) in[2]))
		{
			*out = (char) strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
			if (*out == '\0')
				refuse("The connection string holds an escaped NUL.", FORM_HINT);
			in += 3;
		}
		else
			*out = *in++;
	}
	*out = '\0';
	return text;
}

/* Truncates `text` at its first `separator`.  Returns what followed, or "" if there is none. */
static char *
cut(char *text, char separator)
{
	char *found = strchr(text, separator);

	if (found == NULL)
		return text + strlen(text);
	*found = '\0';
	return found + 1;
}

static bool
skip_prefix(char **text, const char *prefix)
{
	if (pg_strncasecmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	return true;
}

/* Raises ssl_mode to at least `mode`.  A DSN may have several TLS options; the strictest wins. */
static void
demand_ssl_mode(Dsn *dsn, SslMode mode)
{
	if (dsn->values[DSN_SSL_MODE] == NULL || find_ssl_mode(dsn->values[DSN_SSL_MODE]) < mode)
		dsn->values[DSN_SSL_MODE] = ssl_modes[mode].name;
}

/* Takes a timeout such as "5s" or "500ms", where a bare number counts `unit_ms`. */
static void
parse_timeout(Dsn *dsn, const char *value, int unit_ms)
{
	char *unit;
	long number = strtol(value, &unit, 10);

	if (unit == value || number < 0 || number > PG_INT32_MAX ||
		(*unit != '\0' && !is_among(unit, "ms s m")))
		refuse("The timeout is not a duration.", "Set connect_timeout to a number of seconds.");
	if (*unit != '\0')
		unit_ms = is_among(unit, "ms") ? 1 : is_among(unit, "s") ? 1000 : 60 * 1000;

	/* In other drivers zero means no limit.  We use our default then. */
	if (number > 0)
		store(dsn, DSN_CONNECT_TIMEOUT,
			  psprintf("%d",
					   (int) Min(((int64) number * unit_ms + 999) / 1000, MAX_CONNECT_TIMEOUT)));
}

/* Node's drivers take an object, as in {"rejectUnauthorized":true}, and verify by default. */
static SslMode
parse_ssl_object(char *object)
{
	static const char punctuation[] = "{}:,\"'\\" SPACES;
	SslMode mode = SSL_VERIFY_IDENTITY;
	bool closed = object[strlen(object) - 1] == '}';
	char *rest;

	for (const char *key = strtok_r(object, punctuation, &rest); key != NULL || !closed;
		 key = strtok_r(NULL, punctuation, &rest))
	{
		const char *value = closed ? strtok_r(NULL, punctuation, &rest) : NULL;

		if (value != NULL && is_among(key, "rejectunauthorized") && is_among(value, "true false"))
			mode = is_among(value, "true") ? SSL_VERIFY_IDENTITY : SSL_REQUIRED;
		else if (value == NULL || !is_among(key, "minversion") || !is_among(value, "tlsv1.2"))
			refuse("Of the object in option \"ssl\", only rejectUnauthorized is understood.",
				   "Use ssl_mode, ssl_ca, ssl_cert and ssl_key instead.");
	}
	return mode;
}

/* Returns false if the option is none of those that choose the TLS mode. */
static bool
parse_ssl_option(Dsn *dsn, const char *name, char *value)
{
	/* Go's tls=true and Prisma's sslaccept=strict verify the certificate and the host name. */
	if (is_among(name, "tls"))
		demand_ssl_mode(dsn,
						is_among(value, true_words) ? SSL_VERIFY_IDENTITY : find_ssl_mode(value));
	else if (is_among(name, "sslaccept"))
	{
		if (!is_among(value, "strict acceptinvalidcerts"))
			refuse("The value of option \"sslaccept\" is not known.",
				   "Set it to strict or accept_invalid_certs.");
		demand_ssl_mode(dsn, is_among(value, "strict") ? SSL_VERIFY_IDENTITY : SSL_REQUIRED);
	}
	else if (is_among(name, option_spellings[DSN_SSL_MODE]))
		demand_ssl_mode(dsn, value[0] == '{' ? parse_ssl_object(value) : find_ssl_mode(value));
	else
		return false;
	return true;
}

/* Returns false if the option is not known. */
static bool
parse_option(Dsn *dsn, const char *name, char *value)
{
	if (is_among(name, "timeout connecttimeout"))
	{
		/* JDBC's connectTimeout is in milliseconds. */
		parse_timeout(dsn, value, pg_strcasecmp(name, "connectTimeout") == 0 ? 1 : 1000);
		return true;
	}
	if (parse_ssl_option(dsn, name, value))
		return true;
	for (SslMode mode = SSL_REQUIRED; mode <= SSL_VERIFY_IDENTITY; mode++)
	{
		if (!is_among(name, ssl_switches[mode]))
			continue;
		if (is_among(value, true_words))
			demand_ssl_mode(dsn, mode);
		else if (!is_among(value, ssl_modes[SSL_DISABLED].spellings))
			refuse(psprintf("The value of option \"%s\" is not known.", name),
				   "Set it to true or false.");
		return true;
	}
	for (DsnOption option = 0; option < DSN_OPTION_COUNT; option++)
	{
		if (!is_among(name, option_spellings[option]))
			continue;
		store(dsn, option, value);
		return true;
	}
	return is_among(name, ignored_options);
}

/* `name` is NULL if it must not be shown. */
static __attribute__((noreturn)) void
refuse_option(const char *name, int ordinal)
{
	List *names = NIL;

	if (name == NULL)
		refuse(
			psprintf(
				"Option number %d after the question mark is not known. Its name is not shown, as it may be part of a password.",
				ordinal),
			psprintf("%s %s", list_options(), FORM_HINT));
	for (int i = 0; i < DSN_OPTION_COUNT; i++)
		names = lappend(names, pstrdup(dsn_options[i].name));
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown DSN option \"%s\"", name),
			 errhint_nearest(name, names, list_options()), errhidestmt(true)));
}

static void
parse_options(Dsn *dsn, char *options)
{
	const char *unknown_name = NULL;
	int unknown_ordinal = 0;
	bool after_password = false;
	bool from_prisma = false;

	for (int ordinal = 1; *options != '\0'; ordinal++)
	{
		/*
		 * The option's name may really be a piece of an unescaped password: if a password option
		 * came before it, if an "@" comes later, or if it does not look like "name=".
		 */
		bool may_be_secret = after_password || strchr(options, '@') != NULL ||
							 options[strspn(options, NAME_CHARACTERS)] != '=';
		char *name = options;
		char *value;

		options = cut(name, '&');
		if (*name == '\0')
			continue;
		value = cut(name, '=');
		if (!parse_option(dsn, name, unescape(value)) && unknown_ordinal == 0)
		{
			unknown_ordinal = ordinal;
			unknown_name = may_be_secret ? NULL : name;
		}
		after_password |= is_among(name, option_spellings[DSN_PASSWORD]);
		from_prisma |= is_among(name, "sslaccept");
	}

	/*
	 * If we found no user, the string may be "user:password" without a host, which we have misread
	 * as a host and options.  So do not show the option's name then either.
	 */
	if (unknown_ordinal != 0)
		refuse_option(dsn->values[DSN_USER] != NULL ? unknown_name : NULL, unknown_ordinal);

	/* Prisma's sslcert is the CA's certificate, and not the client's. */
	if (from_prisma && dsn->values[DSN_SSL_CA] == NULL && dsn->values[DSN_SSL_KEY] == NULL)
	{
		dsn->values[DSN_SSL_CA] = dsn->values[DSN_SSL_CERT];
		dsn->values[DSN_SSL_CERT] = NULL;
	}
}

/* Removes the scheme, and says whether there was one. */
static bool
skip_scheme(char **text)
{
	char *scheme = *text;
	size_t length;

	skip_prefix(&scheme, "jdbc:");
	length = strspn(scheme, ALPHANUMERICS "+");
	if (strncmp(scheme + length, "://", 3) != 0)
		return false;
	*text = scheme + length + 3;

	/* SQLAlchemy names its driver after a plus sign. */
	scheme[strcspn(scheme, "+:")] = '\0';
	if (!is_among(scheme, "mysql mysql2 trilogy mariadb"))
		refuse("The scheme is neither mysql nor mariadb.", FORM_HINT);
	return true;
}

static bool
starts_go_address(char *text)
{
	return skip_prefix(&text, "tcp(") || skip_prefix(&text, "tcp6(") || skip_prefix(&text, "unix(");
}

/* Finds the "@" that ends the user and password, or returns NULL. */
static char *
find_account_end(char *text)
{
	char *end = NULL;
	bool maybe_in_database = false;

	for (char *at = strchr(text, '@'); at != NULL; at = strchr(at + 1, '@'))
		if (starts_go_address(at + 1))
			end = at;
	if (end != NULL)
		return end;

	for (char *next = text; *next != '\0'; next++)
	{
		if (*next == '?' && next[1] != '=' && next[1 + strspn(next + 1, NAME_CHARACTERS)] == '=')
			break;
		if (*next == '@')
		{
			maybe_in_database |= end != NULL && memchr(end, '/', next - end) != NULL;
			end = next;
		}
	}

	/* In user:a@b/c@d, either b or d could be the host, and the wrong one would get a password. */
	if (maybe_in_database && end[strcspn(end, "/?")] != '/')
		refuse("It is not clear where the password ends.", FORM_HINT);
	return end;
}

static void
parse_host_and_port(Dsn *dsn, char *address)
{
	char *bracket = address[0] == '[' ? strchr(address, ']') : NULL;

	store(dsn, DSN_PORT, cut(bracket != NULL ? bracket : address, ':'));
	unescape(address);
	store(dsn, address[0] == '/' ? DSN_SOCKET : DSN_HOST, address);
}

/* Reads all that follows the account. */
static void
parse_location(Dsn *dsn, char *text)
{
	char *options = cut(text, '?');
	char *database;

	if (starts_go_address(text) || text[0] == '(')
	{
		char *address = cut(text, '(');
		bool closed = strchr(address, ')') != NULL;

		database = cut(address, ')');
		if (!closed || (!skip_prefix(&database, "/") && *database != '\0'))
			refuse("The address in parentheses is malformed.",
				   "Write user:password@tcp(host:port)/database.");
		if (is_among(text, "unix"))
			store(dsn, DSN_SOCKET, address);
		else
			parse_host_and_port(dsn, address);
	}
	else
	{
		database = cut(text, '/');
		parse_host_and_port(dsn, text);
	}

	if (*cut(database, '/') != '\0')
		refuse("The path has more than a database name.", FORM_HINT);
	store(dsn, DSN_DATABASE, unescape(database));
	parse_options(dsn, options);
}

static bool
is_loopback(const char *host)
{
	struct in_addr v4;
	struct in6_addr v6;

	if (inet_pton(AF_INET, host, &v4) == 1)
		return ntohl(v4.s_addr) >> 24 == 127;
	if (inet_pton(AF_INET6, host, &v6) == 1)
		return IN6_IS_ADDR_LOOPBACK(&v6);
	return strcmp(host, "localhost") == 0;
}

/* Drops the spaces and the pair of quotes that come along when a DSN is copied from a file. */
static char *
unwrap(char *text)
{
	char *end;

	text += strspn(text, SPACES);
	end = text + strlen(text);
	while (end > text && strchr(SPACES, end[-1]) != NULL)
		end--;
	if (end - text >= 2 && (*text == '"' || *text == '\'') && end[-1] == *text)
	{
		text++;
		end--;
	}
	*end = '\0';
	return text;
}

Dsn *
dsn_parse(const char *text)
{
	Dsn *dsn = palloc0(sizeof(Dsn));
	char *rest = unwrap(pstrdup(text));
	char *account_end;
	bool is_url;

	is_url = skip_scheme(&rest);
	account_end = find_account_end(rest);
	if (account_end != NULL)
	{
		char *password;

		*account_end = '\0';
		password = cut(rest, ':');
		if (strchr(rest, '/') != NULL)
			refuse("It is not clear where the user name ends.", FORM_HINT);

		/* Go's form has no escapes in the account. */
		store(dsn, DSN_USER, is_url ? unescape(rest) : rest);
		store(dsn, DSN_PASSWORD, is_url ? unescape(password) : password);
		rest = account_end + 1;
	}
	else if (!is_url && !starts_go_address(rest))
		refuse("The connection string has no known form.", FORM_HINT);
	parse_location(dsn, rest);

	if (dsn->values[DSN_USER] == NULL)
		refuse("The connection string names no user.", FORM_HINT);
	if (dsn->values[DSN_SOCKET] != NULL && !is_loopback(dsn_host(dsn)))
		refuse("The connection string names both a socket and another host.",
			   "Leave one of them out.");
	return dsn;
}

static void
append_escaped(StringInfo out, const char *text, const char *also_plain)
{
	for (; text != NULL && *text != '\0'; text++)
	{
		if (strchr(NAME_CHARACTERS, *text) != NULL || strchr(also_plain, *text) != NULL)
			appendStringInfoChar(out, *text);
		else
			appendStringInfo(out, "%%%02X", (unsigned char) *text);
	}
}

char *
dsn_describe(const Dsn *dsn)
{
	static const DsnOption in_query[] = {DSN_SOCKET,   DSN_SSL_MODE, DSN_SSL_CA,
										 DSN_SSL_CERT, DSN_SSL_KEY,	 DSN_CONNECT_TIMEOUT};
	bool is_ipv6 = strchr(dsn_host(dsn), ':') != NULL;
	char separator = '?';
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, "mysql://");
	append_escaped(&out, dsn->values[DSN_USER], "");
	appendStringInfo(&out, "%s%s", dsn->values[DSN_USER] != NULL ? "@" : "", is_ipv6 ? "[" : "");
	append_escaped(&out, dsn_host(dsn), ":");
	appendStringInfoString(&out, is_ipv6 ? "]" : "");
	if (dsn->values[DSN_PORT] != NULL)
		appendStringInfo(&out, ":%s", dsn->values[DSN_PORT]);
	appendStringInfoString(&out, dsn->values[DSN_DATABASE] != NULL ? "/" : "");
	append_escaped(&out, dsn->values[DSN_DATABASE], "");

	for (size_t i = 0; i < lengthof(in_query); i++)
	{
		if (dsn->values[in_query[i]] == NULL)
			continue;
		appendStringInfo(&out, "%c%s=", separator, dsn_options[in_query[i]].name);
		append_escaped(&out, dsn->values[in_query[i]], "/");
		separator = '&';
	}
	return out.data;
}

const char *
dsn_host(const Dsn *dsn)
{
	return dsn->values[DSN_HOST] != NULL ? dsn->values[DSN_HOST] : DEFAULT_HOST;
}

static int
number_or(const char *value, int otherwise)
{
	return value != NULL ? (int) strtol(value, NULL, 10) : otherwise;
}

int
dsn_port(const Dsn *dsn)
{
	return number_or(dsn->values[DSN_PORT], DEFAULT_PORT);
}

int
dsn_connect_timeout(const Dsn *dsn)
{
	return number_or(dsn->values[DSN_CONNECT_TIMEOUT], DEFAULT_CONNECT_TIMEOUT);
}

SslMode
dsn_ssl_mode(const Dsn *dsn)
{
	bool is_local = dsn->values[DSN_SOCKET] != NULL || is_loopback(dsn_host(dsn));
	bool has_files = dsn->values[DSN_SSL_CA] != NULL || dsn->values[DSN_SSL_CERT] != NULL;
	SslMode mode = is_local && !has_files ? SSL_AUTOMATIC : SSL_REQUIRED;

	if (dsn->values[DSN_SSL_MODE] != NULL)
		mode = find_ssl_mode(dsn->values[DSN_SSL_MODE]);

	/* As in libpq, a CA that is given is also used. */
	return mode == SSL_REQUIRED && dsn->values[DSN_SSL_CA] != NULL ? SSL_VERIFY_CA : mode;
}
