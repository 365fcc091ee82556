/*
 * dsn_test.c
 *		Tests of connection strings.
 */
#include "postgres.h"

#include "mysql/dsn.h"
#include "report/hint.h"

#include "unit.h"

static const struct
{
	const char *text;
	const char *description;
	const char *password;
} accepted[] = {
	{"mysql://u:p@db.example.com/shop", "mysql://u@db.example.com/shop", "p"},
	{" MariaDB://U:P@DB:03307/Shop/\n", "mysql://U@db:3307/Shop", "P"},
	{"mysql+pymysql://u@h", "mysql://u@h", NULL},
	{"mysql://u:@h/", "mysql://u@h", NULL},
	{"mysql://u%40x:p%2f%3F+@h/a%20b", "mysql://u%40x@h/a%20b", "p/?+"},
	{"mysql://u@azure:50%off@h/d", "mysql://u%40azure@h/d", "50%off"},
	{"mysql://u:a@b:c/d#e?f@h:1/d", "mysql://u@h:1/d", "a@b:c/d#e?f"},
	{"mysql://u:1/2@h", "mysql://u@h", "1/2"},
	{"mysql://u:p@[::1]:3307/d", "mysql://u@[::1]:3307/d", "p"},
	{"mysql://u:p@[fe80::1%25eth0]/d", "mysql://u@[fe80::1%25eth0]/d", "p"},
	{"mysql://u@h/d?charset=utf8&&parseTime=True&password=a@b#c", "mysql://u@h/d", "a@b#c"},
	{"mysql://u@h?SSL-Mode=VERIFY_CA&ssl-ca=%2Fca", "mysql://u@h?ssl_mode=verify_ca&ssl_ca=/ca",
	 NULL},
	{"mysql://u@h?connect_timeout=3", "mysql://u@h?connect_timeout=3", NULL},
	{"mysql://u@/d?unix_socket=/s", "mysql://u@localhost/d?socket=/s", NULL},
	{"mysql://u@%2Fa%2Fs/d", "mysql://u@localhost/d?socket=/a/s", NULL},
	{"mysql://u@(/a/s)/d", "mysql://u@localhost/d?socket=/a/s", NULL},
	{"u:%41?x=@/@tcp(h:1)/d?timeout=1m&loc=Asia/Tokyo", "mysql://u@h:1/d?connect_timeout=60",
	 "%41?x=@/"},
	{"mysql://u:%41@tcp([::1])/d", "mysql://u@[::1]/d", "A"},
	{"u:p@unix(/a/s)/d", "mysql://u@localhost/d?socket=/a/s", "p"},
	{"trilogy://u:p@h/d", "mysql://u@h/d", "p"},
	{" \"mysql://u:p@h/d\"\n", "mysql://u@h/d", "p"},
	{"'u:p'@tcp(h)/d'", "mysql://u@h/d", "p'"},
	{"mysql://u@h/d?sslcert=/ca&sslaccept=strict&connection_limit=5",
	 "mysql://u@h/d?ssl_mode=verify_identity&ssl_ca=/ca", NULL},
	{"mysql://u@h/d?sslcert=/mine", "mysql://u@h/d?ssl_cert=/mine", NULL},
	{"'mysql://u@h/d?ssl={\"rejectUnauthorized\":true}'", "mysql://u@h/d?ssl_mode=verify_identity",
	 NULL},
	{"u:p@/d", "mysql://u@localhost/d", "p"},
	{"jdbc:mysql://h:1/d?user=u&password=p@q&connectTimeout=1500&serverTimezone=UTC",
	 "mysql://u@h:1/d?connect_timeout=2", "p@q"},
};

/* No error may repeat "secret", wherever it has landed. */
static const char *const refused[] = {
	"",
	"secret",
	"postgres://u:secret@h/d",
	"mysql://h/d",
	"mysql://u:secret",
	"mysql://u:secret/d",
	"mysql://u:p@secret/x@y",
	"mysql://h/secret@x",
	"mysql://u:1?secret=x@h/d",
	"mysql://u@h:0",
	"mysql://u@h:65536",
	"mysql://u@h/d/secret",
	"mysql://u@h?password=a&secret",
	"mysql://u@h?password=a&secret=b",
	"mysql://u:a@b/c?secret=x@h/d",
	"mysql://u:a@b?secret=x&charset=y@h/d",
	"mysql://u:1?secret=x",
	"mysql://u@h?password:secret",
	"mysql://u@h?password%3Dsecret=",
	"mysql://u@h?unknown=secret",
	"mysql://u@h?sslaccept=secret",
	"mysql://u@h?ssl={\"passphrase\":\"secret\"}",
	"mysql://u@h?ssl={\"rejectUnauthorized\":secret}",
	"mysql://u@h?ssl={\"rejectUnauthorized\":false",
	"mysql://u@h?ssl={",
	"\"",
	"mysql://u@h?sslmode=secret",
	"mysql://u@h?requireSSL=secret",
	"mysql://u@h?timeout=secret",
	"mysql://u@h?allowCleartextPasswords=true",
	"mysql://u@h?allowLoadLocalInfile=true",
	"mysql://u:secret%00@h",
	"mysql://u:secret%ff@h",
	"mysql://u@a,secret",
	"mysql://u@h;secret=1",
	"mysql://u@h?host=secret://h",
	"mysql://u@[secret]",
	"mysql://u@[::1",
	"mysql://u@h?socket=/s",
	"u:secret@tcp(h/d",
	"u:secret@unix(relative)/d",
};

static bool statement_hidden;

/* The statement holds the password, so each refusal must keep it out of the server's log. */
int
errhidestmt(bool hide_stmt)
{
	statement_hidden = hide_stmt;
	return 0;
}

/* Postgres's edit distance is not linked in. */
int
errhint_nearest(const char *name, List *candidates, const char *otherwise)
{
	return errhint("%s", otherwise);
}

static Dsn *
parse(const char *text)
{
	unit_seed(text, strlen(text));
	return dsn_parse(text);
}

static void
test_ssl_modes(void)
{
	CHECK_INT(dsn_ssl_mode(parse("u@h")), SSL_REQUIRED);
	CHECK_INT(dsn_ssl_mode(parse("u@127.example.com")), SSL_REQUIRED);
	CHECK_INT(dsn_ssl_mode(parse("u@127.0.0.2")), SSL_AUTOMATIC);
	CHECK_INT(dsn_ssl_mode(parse("u@LocalHost")), SSL_AUTOMATIC);
	CHECK_INT(dsn_ssl_mode(parse("u@[::1]")), SSL_AUTOMATIC);
	CHECK_INT(dsn_ssl_mode(parse("u@unix(/s)")), SSL_AUTOMATIC);
	CHECK_INT(dsn_ssl_mode(parse("u@localhost?sslrootcert=/ca")), SSL_VERIFY_CA);
	CHECK_INT(dsn_ssl_mode(parse("u@h?useSSL=false")), SSL_DISABLED);
	CHECK_INT(dsn_ssl_mode(parse("u@h?requireSSL=false")), SSL_REQUIRED);
	CHECK_INT(dsn_ssl_mode(parse("u@h?sslMode=PREFERRED")), SSL_PREFERRED);
	CHECK_INT(dsn_ssl_mode(parse("u@h?tls=skip-verify")), SSL_REQUIRED);
	CHECK_INT(dsn_ssl_mode(parse("u@h?tls=true")), SSL_VERIFY_IDENTITY);
	CHECK_INT(dsn_ssl_mode(parse("u@h?verifyServerCertificate=true&useSSL=true")), SSL_VERIFY_CA);
	CHECK_INT(dsn_ssl_mode(parse("u@localhost?sslaccept=accept_invalid_certs")), SSL_REQUIRED);
	CHECK_INT(dsn_ssl_mode(parse("u@h?ssl=%7B%22rejectUnauthorized%22%3A%20false%7D")),
			  SSL_REQUIRED);
	CHECK_INT(dsn_ssl_mode(parse("u@h?ssl={\"minVersion\":\"TLSv1.2\"}")), SSL_VERIFY_IDENTITY);
}

static void
test_named_options(void)
{
	Dsn *dsn = palloc0(sizeof(Dsn));

	CHECK_INT(dsn_port(dsn), 3306);
	CHECK_INT(dsn_connect_timeout(dsn), 10);
	CHECK_INT(dsn_set_option(dsn, "host", "::1"), DSN_HOST);
	CHECK_INT(dsn_set_option(dsn, "ssl_mode", "verify-full"), DSN_SSL_MODE);
	CHECK_STR(dsn_describe(dsn), "mysql://[::1]?ssl_mode=verify_identity");
	CHECK_RAISES(ERRCODE_INVALID_PARAMETER_VALUE, dsn_set_option(dsn, "host", "/a/socket"));
	CHECK_RAISES(ERRCODE_FDW_INVALID_OPTION_NAME, dsn_set_option(dsn, "charset", "utf8"));
	CHECK_RAISES(ERRCODE_INVALID_PARAMETER_VALUE, parse("mysql://u:p@h/d?charset=utf8&colour=red"));
	CHECK_STR(shim_error.message, "unknown DSN option \"colour\"");
	CHECK_RAISES(ERRCODE_INVALID_PARAMETER_VALUE, parse("mysql://h?colour=red&user=u&password=p"));
	CHECK_STR(shim_error.message, "unknown DSN option \"colour\"");
}

int
main(void)
{
	for (size_t i = 0; i < lengthof(accepted); i++)
	{
		Dsn *dsn = parse(accepted[i].text);

		CHECK_STR(dsn_describe(dsn), accepted[i].description);
		CHECK_STR(dsn->values[DSN_PASSWORD], accepted[i].password);
	}
	for (size_t i = 0; i < lengthof(refused); i++)
	{
		statement_hidden = false;
		CHECK_RAISES(ERRCODE_INVALID_PARAMETER_VALUE, parse(refused[i]));
		CHECK(statement_hidden);
		CHECK(strstr(psprintf("%s %s %s", shim_error.message, shim_error.detail, shim_error.hint),
					 "secret") == NULL);
	}
	test_ssl_modes();
	test_named_options();
	return unit_done();
}
