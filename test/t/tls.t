# What crosses the link before TLS is up, and what each ssl_mode accepts.
use v5.36;
use Harness qw(servers);
use Process qw(run scratch_dir slurp spew);
use Proxy;
use Test::More;

my $CLIENT_SSL = 0x800;
my $files = scratch_dir('tls');

# Makes a certificate for that host name which is its own authority, and returns its path.
sub certificate ($name) {
    run(
        [
            qw(openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj),
            "/CN=$name", '-keyout', "$files/$name.key", '-out', "$files/$name.pem"
        ]);
    chmod 0755, $files, "$files/$name.key";    # Postgres may run as another user
    return "$files/$name.pem";
}

my ($own, $foreign) = map { certificate($_) } qw(localhost stranger);
my ($mysql, $pg) =
  servers(mysql => { options => [ "--ssl-cert=$own", "--ssl-key=$files/localhost.key" ] });
$mysql->create_database('shop');

sub overhear () { return spew("$files/sent", $_, '>>') }

# Clears the bit by which the server's greeting offers TLS.
sub decline_tls () {
    s/\A(...\0\x0a[^\0]+\0.{13})(..)/$1 . pack('v', unpack('v', $2) & ~$CLIENT_SSL)/se;
    return;
}

my $honest = Proxy->new($mysql, to_server => \&overhear);
my $declining = Proxy->new($mysql, to_server => \&overhear, to_client => \&decline_tls);

# Returns the outcome of the TLS check, or of the first that failed, and all that the client sent.
sub connect_to ($dsn) {
    $mysql->sql('FLUSH PRIVILEGES');    # empties the cache of caching_sha2_password
    spew("$files/sent", '');
    return $pg->value(<<~'SQL', $dsn), slurp("$files/sent");
        SELECT format('%s %s: %s', name, CASE WHEN ok THEN 'ok' ELSE 'failed' END, detail)
        FROM mysql_cdc.check_source(?) WHERE name = 'tls' OR NOT ok ORDER BY ok LIMIT 1
        SQL
}

for my $mode (qw(required verify_ca verify_identity)) {
    my ($outcome, $sent) = connect_to($declining->dsn('shop') . "?ssl_mode=$mode");
    like($outcome, qr/^tls failed/, "$mode refuses a server that declines TLS");
    is(unpack('H*', $sent), '', '... without having sent a byte');
}

my $mine = "ssl_cert=$own&ssl_key=$files/localhost.key";
for my $options ('ssl_mode=disabled', 'ssl_mode=preferred', "ssl_mode=preferred&$mine") {
    my ($outcome, $sent) = connect_to($declining->dsn('shop') . "?$options");
    like($outcome, qr/^tls ok.*not encrypted/, ($options =~ s/=\/.*//r) . ' logs in without TLS');
    like($sent, qr/cdc\0/, '... where the traffic can be read');
    unlike($sent, qr/secret/, '... but the password cannot');
}

my $by_name = $honest->dsn('shop') =~ s/127\.0\.0\.1/localhost/r;
my @verifying = map { "$_&ssl_ca=$own" } qw(verify_ca verify_identity);
SKIP: {
    skip 'the yaSSL in this build of MySQL 5.7 cannot read the key', 8
      if $mysql->flavor eq 'mysql57' && $mysql->value('SELECT @@have_ssl') ne 'YES';
    for my $options (qw(preferred required), @verifying) {
        my ($outcome, $sent) = connect_to("$by_name?ssl_mode=$options");
        like($outcome, qr/^tls ok.*is encrypted/, ($options =~ s/&.*//r) . ' takes TLS if offered');
        unlike($sent, qr/cdc|secret/, '... before it names the account');
    }
}

chmod 0711, $mysql->home;
like((connect_to('cdc:secret@unix(' . $mysql->socket_path . ')/shop?ssl_mode=preferred'))[0],
    qr/^tls ok/, 'preferred logs in on a socket');

# The password is wrong, so a client that sent it would fail at the login instead.
for my $mode (qw(verify_ca verify_identity)) {
    my $dsn = "$by_name?ssl_mode=$mode&ssl_ca=$foreign" =~ s/secret/wrong/r;
    like((connect_to($dsn))[0], qr/^tls failed/, "$mode refuses another CA before it logs in");
}

done_testing();
