# MySQLServer: a throw-away MySQL or MariaDB with a row-format binlog, on loopback.
package MySQLServer;

use v5.36;
use parent 'Server';
use Carp qw(croak);
use Process qw(run spawn finish spew);
use Tools qw(cached source_prefix which);

my @BASE_OPTIONS = (
    '--innodb-buffer-pool-size=128M', '--loose-innodb-log-file-size=32M',
    '--loose-innodb-redo-log-capacity=32M', $> == 0 ? '--user=root' : ());

# Starts a server that has the account cdc, with only the documented privileges. Options:
#   source        as SOURCE, which is the default
#   options       further command-line options
#   init_options  options that must also be given when the data directory is made
#   gtid          whether MySQL uses GTIDs; by default from 8.4 on
#   durable       whether a commit is synced to disk
sub new ($class, %options) {
    my $self = $class->SUPER::new('mysql', options => [], init_options => [], %options);
    $self->find_programs($options{source} || $ENV{SOURCE} || 'mariadb');
    $self->{gtid} //= $self->{version} >= 80_400;
    $self->{socket} = "$self->{home}/socket";

    my $template = cached([ @$self{qw(daemon version)}, @BASE_OPTIONS, $self->{init_options}->@* ],
        sub ($path) { $self->initialize($path) });
    run([ qw(cp -R), $template, $self->{data} ]);
    unlink "$self->{data}/auto.cnf";    # each server needs a UUID of its own
    $self->start;
    $self->script(<<~'SQL');
        SET sql_log_bin = 0;
        DELETE FROM mysql.user WHERE user = '';
        FLUSH PRIVILEGES;
        CREATE USER cdc@'%' IDENTIFIED BY 'secret';
        GRANT SELECT, LOCK TABLES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc@'%';
        SQL
    return $self;
}

sub find_programs ($self, $source) {
    my $prefix = source_prefix($source);
    my @directories = $prefix ? map { "$prefix/$_" } qw(bin sbin scripts) : ();
    $self->{daemon} = which([qw(mariadbd mysqld)], @directories)
      // croak "no server found for $source";
    $self->{client} = which([qw(mariadb mysql)], @directories)
      // croak "no client found for $source";
    $self->{installer} = which(['mariadb-install-db'], @directories);
    $self->{basedir} = [ $prefix ? "--basedir=$prefix" : () ];

    # conda-forge's MySQL 5.7 does not find the texts of its errors by itself.
    $self->{messages} =
      [ $prefix && -d "$prefix/share/mysql/english" ? "--lc-messages-dir=$prefix/share/mysql" : () ];

    my $banner = run([ $self->{daemon}, '--no-defaults', '--version' ]);
    my ($major, $minor, $patch) = $banner =~ /Ver (\d+)\.(\d+)\.(\d+)/;
    $self->{version} = $major * 10_000 + $minor * 100 + $patch;
    $self->{family} = $banner =~ /MariaDB/ ? 'mariadb' : 'mysql';
    $self->{flavor} = $self->is_mariadb ? 'mariadb' : "mysql$major$minor";
    return;
}

sub family ($self) { return $self->{family} }      # mysql or mariadb
sub flavor ($self) { return $self->{flavor} }      # mysql84, mariadb and so on
sub version ($self) { return $self->{version} }    # 80402 for 8.4.2
sub database ($self) { return $self->{database} }
sub socket_path ($self) { return $self->{socket} }
sub has_gtid_mode ($self) { return $self->{gtid} && !$self->is_mariadb }
sub is_mariadb ($self) { return $self->{family} eq 'mariadb' }

sub initialize ($self, $path) {
    my @options = (
        '--no-defaults', "--datadir=$path",
        "--tmpdir=$self->{home}", @BASE_OPTIONS,
        $self->{init_options}->@*);
    run(
        $self->is_mariadb
        ? [
            $self->{installer}, @options,
            $self->{basedir}->@*, qw(--auth-root-authentication-method=normal --skip-test-db)
          ]
        : [ $self->{daemon}, @options, qw(--initialize-insecure --skip-log-bin) ]);
    return;
}

# Any options hold until the next start. The time zone is odd, to expose reliance on it.
sub start ($self, @options) {
    my @command = (
        $self->{daemon},
        '--no-defaults',
        @BASE_OPTIONS,
        $self->{messages}->@*,
        "--datadir=$self->{data}",
        "--tmpdir=$self->{home}",
        "--socket=$self->{socket}",
        "--port=$self->{port}",
        "--server-id=$self->{port}",
        "--secure-file-priv=$self->{home}",
        qw(--bind-address=127.0.0.1 --loose-mysqlx=OFF --log-bin=binlog --relay-log=relay),
        qw(--binlog-format=ROW --character-set-server=utf8mb4 --default-time-zone=+05:30),
        qw(--max-allowed-packet=1G --innodb-buffer-pool-dump-at-shutdown=OFF),
        $self->has_gtid_mode ? qw(--gtid-mode=ON --enforce-gtid-consistency) : (),
        $self->is_mariadb || $self->{gtid} ? () : qw(--gtid-mode=OFF --enforce-gtid-consistency=OFF),
        $self->{durable}
        ? qw(--sync-binlog=1 --innodb-flush-log-at-trx-commit=1)
        : qw(--sync-binlog=0 --innodb-flush-log-at-trx-commit=2 --innodb-doublewrite=0),
        $self->{init_options}->@*,
        $self->{options}->@*,
        @options);
    $self->{pid} = spawn(\@command, log => $self->{log});
    return $self->await_start(sub { $self->answers });
}

sub stop ($self) { return finish($self->{pid}, 'TERM') }
sub crash ($self) { return finish($self->{pid}, 'KILL') }

# A DBI connection as root.
sub session ($self) {
    my $session = $self->open_session("DBI:MariaDB:mariadb_socket=$self->{socket}", 'root');
    $session->do('SET NAMES utf8mb4, collation_server = DEFAULT');    # the driver overrides both
    $session->do('USE ' . $session->quote_identifier($self->{database})) if $self->{database};
    return $session;
}

sub other_sessions ($self) {
    return $self->value(<<~'SQL');
        SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'root' AND id <> CONNECTION_ID()
        SQL
}

sub client_command ($self) {
    return $self->{client}, qw(--no-defaults --comments --default-character-set=utf8mb4),
      qw(--max-allowed-packet=1G --user=root), "--socket=$self->{socket}", $self->{database} // ();
}

# Feeds bytes to the command-line client, comments included, and returns what it prints.
sub script ($self, $bytes) {
    my $path = "$self->{home}/script-$$.sql";
    spew($path, $bytes);
    return run([ $self->client_command ], stdin => $path);
}

sub create_database ($self, $name) {
    $self->sql("CREATE DATABASE `$name`");
    return $self->in($name);
}

sub dsn ($self, $database = $self->{database}) {
    return "mysql://cdc:secret\@127.0.0.1:$self->{port}/$database";
}

# The name and size of each binlog file, oldest first.
sub binlogs ($self) { return $self->sql('SHOW BINARY LOGS')->@* }

# Deletes all binlog files but the newest, as soon as the server can spare them.
sub purge_binlogs ($self) {
    my $newest = ($self->binlogs)[-1][0];
    return Process::poll_until('the purge',
        sub { $self->sql("PURGE BINARY LOGS TO '$newest'") && $self->binlogs == 1 });
}

sub reset_binlogs ($self) {
    return $self->sql($self->is_mariadb
          || $self->{version} < 80_200 ? 'RESET MASTER' : 'RESET BINARY LOGS AND GTIDS');
}

# Starts a read-only replica that follows this server by GTID, from the start of its binlog.
sub new_replica ($self, %options) {
    croak 'a replica needs a source with GTIDs' unless $self->is_mariadb || $self->{gtid};
    my $replica = (ref $self)->new(%$self{qw(source gtid durable init_options)},
        %options,
        options => [ qw(--log-slave-updates --read-only), ($options{options} // [])->@* ]);
    return $replica->follow($self);
}

# Makes this server a replica of $primary.
sub follow ($self, $primary) {
    my $change = "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = $primary->{port}, "
      . "MASTER_USER = 'cdc', MASTER_PASSWORD = 'secret', ";
    $change .= $self->is_mariadb ? 'MASTER_USE_GTID = slave_pos' : 'MASTER_AUTO_POSITION = 1';
    $change .= ', GET_MASTER_PUBLIC_KEY = 1' if !$self->is_mariadb && $self->{version} >= 80_000;
    $self->script($self->replication_wording("$change; START SLAVE"));
    return $self;
}

sub replication_wording ($self, $statements) {
    return $statements if $self->is_mariadb || $self->{version} < 80_023;
    return $statements =~ s/CHANGE MASTER/CHANGE REPLICATION SOURCE/r =~ s/MASTER/SOURCE/gr =~
      s/SLAVE/REPLICA/gr;
}

# Waits until this replica has applied all that $primary has committed.
sub catch_up ($self, $primary) {
    my ($variable, $function) =
      $self->is_mariadb
      ? qw(gtid_binlog_pos MASTER_GTID_WAIT)
      : qw(gtid_executed WAIT_FOR_EXECUTED_GTID_SET);
    $self->value("SELECT $function(?, 120) = 0", $primary->value("SELECT \@\@global.$variable"))
      or croak "the replica did not catch up:\n", $self->log_tail;
    return;
}

sub promote ($self) {
    $self->script(
        $self->replication_wording('STOP SLAVE; RESET SLAVE ALL; SET GLOBAL read_only = OFF'));
    return;
}

1;
