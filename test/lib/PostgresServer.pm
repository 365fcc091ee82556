# PostgresServer: a throw-away cluster on loopback that runs the extension from this checkout.
package PostgresServer;

use v5.36;
use parent 'Server';
use Carp qw(croak);
use Extension;
use List::Util qw(head);
use Process qw(run spawn finish slurp spew);
use Tools qw(cached pg_setting);

# Postgres refuses to run as root.
my $USER = $> != 0 ? undef : getpwnam('postgres') ? 'postgres' : 'nobody';

# What Postgres logs about a bug in C code. The tests themselves crash it only with signals 3 and 9.
my $BUG = join '|', '^TRAP: ', 'was terminated by signal (?![39]:)',
  map { "WARNING:  .*$_" } 'reference leak', 'resource was not closed', 'still active', 'file leak',
  'leaked parallel context', 'problem in alloc set', 'write past chunk end', 'non-empty SPI stack',
  q{you don't own a lock}, 'GUC nest level', 'leaked hash_seq_search';
my @logs;

# A worker that has crashed is started again, so a test's own checks may all pass in spite of it.
END {
    for my $log (grep { -e } @logs) {
        my @lines = grep { /$BUG/ } split /^/, slurp($log) or next;
        print {*STDERR} "# Failed test: the server has logged a bug\n", map { "# $_" } head 10, @lines;
        $? ||= 1;    ## no critic (RequireLocalizedPunctuationVars)
    }
}

# Starts a cluster whose database "postgres" has mysql_cdc and amcheck. Options:
#   settings   a hash of further settings
#   durable    whether fsync is on
#   extension  'created' (the default), 'staged' to leave out CREATE EXTENSION, or 'none'
sub new ($class, %options) {
    my $self = $class->allocate(%options);
    my $template = cached(
        [ pg_setting('bindir'), pg_setting('version') ],
        sub ($path) { $self->initialize($path) });
    $self->copy_data($template);
    $self->launch;
    $self->create_extensions;
    return $self;
}

sub allocate ($class, %options) {
    my $self =
      $class->SUPER::new('pg', extension => 'created', settings => {}, %options);
    chown((getpwnam $USER)[ 2, 3 ], $self->{home}) if $USER;
    push @logs, $self->{log};
    return $self;
}

sub initialize ($self, $path) {
    $self->tool(qw(initdb -N -A trust -U postgres -E UTF8 --no-locale), "$self->{home}/template");
    run([ 'mv', "$self->{home}/template", $path ]);
    return;
}

sub copy_data ($self, $from) {
    run([ qw(cp -R), $from, $self->{data} ]);
    run([ qw(chown -R), "$USER:", $self->{data} ]) if $USER;
    return;
}

# The time zone differs from the source's, to expose reliance on either.
sub launch ($self) {
    my %extension;
    if ($self->{extension} ne 'none') {
        Extension::stage("$self->{home}/install");
        %extension = Extension::settings("$self->{home}/install");
    }
    $self->configure(
        port => $self->{port},
        listen_addresses => '127.0.0.1',
        unix_socket_directories => '',
        fsync => $self->{durable} ? 'on' : 'off',
        shared_buffers => '64MB',
        max_worker_processes => 16,
        timezone => 'America/Denver',
        log_line_prefix => '%m [%p] %b ',
        %extension, $self->{settings}->%*);
    return $self->start;
}

# Changes settings, as of the next start or reload.
sub configure ($self, %settings) {
    my @lines = map { sprintf "%s = '%s'\n", $_, $settings{$_} =~ s/'/''/gr } sort keys %settings;
    spew("$self->{data}/postgresql.conf", join('', @lines), '>>');
    return;
}

sub start ($self) {
    my @wrapper = split ' ', $ENV{PG_WRAPPER} // '';
    my @command = (@wrapper, pg_setting('bindir') . '/postgres', '-D', $self->{data});
    $self->{pid} = spawn(
        \@command,
        log => $self->{log},
        dir => $self->{home},
        user => $USER,
        last_signal => 'QUIT');

    # Connect only once the port is known to be this server's.
    my $ready = qr/\A$self->{pid}\n.*^(?:ready|standby)/ms;
    return $self->await_start(
        sub {
            (eval { slurp("$self->{data}/postmaster.pid") } // '') =~ $ready && $self->answers;
        });
}

sub stop ($self) { return finish($self->{pid}, 'INT') }
# A table's rows, in order, as one text such as "(1,a) (2,b)".
sub contents ($self, $table) {
    return join ' ', $self->column("SELECT t::text FROM $table t ORDER BY t");
}

sub crash ($self) { return finish($self->{pid}, 'QUIT') }

sub process_status ($pid) {
    return eval { slurp("/proc/$pid/status") } // '';
}

# Stops a process, and returns false if it has ended instead.
sub freeze ($pid) {
    kill 'STOP', $pid;
    Process::poll_until("process $pid to stop", sub { process_status($pid) !~ /^State:\s+[^T\s]/m });
    return process_status($pid) ne '';
}

# Signals a process of this cluster, and returns false if there is none with that id. After
# SIGKILL the whole cluster restarts; this returns once it is back.
sub signal ($self, $pid, $signal) {
    return 0 unless process_status($pid) =~ /^PPid:\s+$self->{pid}$/m;
    return kill $signal, $pid if $signal ne 'KILL';

    # One that is already exiting takes the signal too, but no restart follows.
    my $offset = -s $self->{log};
    return 0 unless freeze($pid) && kill $signal, $pid;
    $self->await_start(
        sub { substr($self->log_text, $offset) =~ /ready to accept/ && $self->answers });
    return 1;
}

# From version 16 on, even a build without ICU lists one ICU collation, "unicode".
sub has_icu ($self) { return $self->value(q{SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'}) }

sub database ($self) { return $self->{database} // 'postgres' }

sub conninfo ($self) {
    return "host=127.0.0.1 port=$self->{port} user=postgres dbname=" . $self->database;
}

# A DBI connection, by default as the superuser.
sub session ($self, $user = 'postgres') {
    my $session = $self->open_session(
        "DBI:Pg:host=127.0.0.1;port=$self->{port};client_encoding=UTF8;dbname=" . $self->database,
        $user, pg_server_prepare => 0);
    $session->{pg_placeholder_nocolons} = 1;
    return $session;
}

# The notices and warnings that a statement gives.
sub notices ($self, $statement) {
    my $session = $self->session;
    my $text = '';
    local $SIG{__WARN__} = sub ($notice) { $text .= $notice };
    local $session->{PrintWarn} = 1;
    $session->do($_) for 'SET client_min_messages = notice', $statement;
    return $text;
}

sub other_sessions ($self) {
    return $self->value(<<~'SQL');
        SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
        SQL
}

# Runs one of Postgres's programs as the server's user, in its home, aimed at this server.
sub tool ($self, $name, @arguments) {
    local @ENV{qw(PGHOST PGPORT PGUSER PGDATABASE)} =
      ('127.0.0.1', $self->{port}, 'postgres', $self->database);
    return run(
        [ pg_setting('bindir') . "/$name", @arguments ],
        dir => $self->{home},
        user => $USER);
}

sub create_extensions ($self) {
    $self->sql('CREATE EXTENSION amcheck');
    $self->sql('CREATE EXTENSION mysql_cdc') if $self->{extension} eq 'created';
    return;
}

sub create_database ($self, $name) {
    $self->sql(qq{CREATE DATABASE "$name"});
    $self->in($name)->create_extensions;
    return $self->in($name);
}

# Starts a streaming standby of this cluster.
sub new_standby ($self, %options) {
    my $standby = (ref $self)->allocate(%$self{qw(settings durable extension)}, %options);
    $self->tool(qw(pg_basebackup --no-sync --checkpoint=fast --write-recovery-conf -D),
        $standby->{data});
    return $standby->launch;
}

# Stops this cluster, and returns a stopped one that pg_upgrade has made from it.
sub upgrade ($self) {
    my $new = (ref $self)->allocate(%$self{qw(settings durable extension)});
    my $programs = pg_setting('bindir');
    $new->initialize($new->{data});
    $_->stop for $new->launch, $self;
    $new->tool(
        qw(pg_upgrade --no-sync), "--socketdir=$new->{home}",
        "--old-bindir=$programs", "--old-datadir=$self->{data}",
        "--old-port=$self->{port}", "--new-bindir=$programs",
        "--new-datadir=$new->{data}", "--new-port=$new->{port}");
    return $new;
}

# Waits until this standby has replayed all that $primary has written.
sub catch_up ($self, $primary) {
    $self->poll_until('SELECT pg_last_wal_replay_lsn() >= ?',
        $primary->value('SELECT pg_current_wal_lsn()'));
    return;
}

sub promote ($self) {
    $self->value('SELECT pg_promote()') or croak "the standby was not promoted:\n", $self->log_tail;
    return;
}

1;
