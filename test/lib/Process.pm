# Process: child processes and scratch directories that never outlive the program, and polling.
package Process;

use v5.36;
use Carp qw(cluck croak);
use Exporter 'import';
use File::Path qw(remove_tree);
use File::Temp qw(tempdir);
use List::Util qw(min);
use POSIX qw(WNOHANG);
use Time::HiRes qw(sleep time);

our @EXPORT_OK =
  qw(run spawn background alive reap finish scratch_dir disown poll_until slurp spew cores);

my %children;    # process id => the signal that ends it at once
my @directories;
my $owner = $$;

# Nothing in the caller's environment may point a client at a server that is not ours.
delete @ENV{ grep { /^(?:PG[A-Z]|MYSQL_(?:HOST|TCP_PORT|UNIX_PORT|PWD)$)/ } keys %ENV };

## no critic (RequireLocalizedPunctuationVars)
$SIG{$_} = sub { exit 1 }
  for qw(INT TERM HUP PIPE);
## use critic

sub end_children () {
    for my $pid (grep { alive($_) } keys %children) {
        kill $_, $pid for $children{$pid}, 'CONT';
    }
    my $all_ended = sub {
        return !grep { alive($_) } keys %children;
    };
    return if eval { poll_until('the children to end', $all_ended, min(10, patience())) };
    finish($_, 'KILL') for keys %children;
    return;
}

sub clean_up () {
    return if $$ != $owner;
    local $? = 0;
    local @SIG{qw(INT TERM HUP PIPE ALRM)} = ('IGNORE') x 5;
    end_children();
    for my $directory (@directories) {
        remove_tree($ENV{KEEP_LOGS} ? "$directory/data" : $directory);
        say {*STDERR} "# logs kept in $directory" if $ENV{KEEP_LOGS} && -e "$directory/log";
    }
    return;
}

END { clean_up() }

# A test gets SIGALRM at its deadline, most likely while a query blocks. Perl would put a handler in
# %SIG off until the query had returned, and a plain exit would wait to close the query's session.
sub give_up (@) {
    cluck 'the test has passed its deadline';
    clean_up();
    return POSIX::_exit(1);
}
POSIX::sigaction(POSIX::SIGALRM, POSIX::SigAction->new(\&give_up));

sub slurp ($path) {
    open my $file, '<:raw', $path or croak "cannot read $path: $!";
    my $bytes = do { local $/ = undef; <$file> };
    close $file;
    return $bytes // '';
}

sub spew ($path, $bytes, $mode = '>') {
    open my $file, "$mode:raw", $path or croak "cannot write $path: $!";
    print {$file} $bytes;
    close $file or croak "cannot write $path: $!";
    return;
}

sub scratch_dir ($name) {
    push @directories, tempdir("mysql_cdc-$name-XXXXXX", TMPDIR => 1);
    return $directories[-1];
}

# Leaves all children, and the given directories, behind when the program ends.
sub disown (@kept) {
    my %kept = map { $_ => 1 } @kept;
    %children = ();
    @directories = grep { !$kept{$_} } @directories;
    return;
}

sub patience () { return $ENV{PATIENCE} || 120 }

# Returns the first true result of $holds, or dies naming what it was waiting for.
sub poll_until ($what, $holds, $seconds = patience(), $step = 0.02) {
    my $deadline = time + $seconds;
    while (time < $deadline) {
        my $result = $holds->();
        return $result if $result;
        sleep $step;
    }
    croak "timed out after $seconds s waiting for $what";
}

# Runs $code in a child and returns its id. The child leads a session of its own, so that Ctrl-C
# reaches only this program, which then ends its children in good order.
sub background ($code, $last_signal = 'KILL') {
    my $pid = fork // croak "cannot fork: $!";
    if ($pid == 0) {
        local @SIG{qw(INT TERM HUP PIPE)} = ('DEFAULT') x 4;
        POSIX::setsid();
        my $succeeded = eval { $code->(); 1 };
        print {*STDERR} $@ unless $succeeded;
        POSIX::_exit($succeeded ? 0 : 1);
    }
    $children{$pid} = $last_signal;
    return $pid;
}

# Starts a program. Options: log and stdin (paths), dir, user, last_signal.
sub spawn ($command, %options) {
    my $start = sub {
        open STDIN, '<', $options{stdin} // '/dev/null' or croak "cannot open input: $!";
        open STDOUT, '>>', $options{log} // '/dev/null' or croak "cannot open log: $!";
        open STDERR, '>&', \*STDOUT or croak "cannot open log: $!";
        chdir $options{dir} or croak "cannot enter $options{dir}: $!" if $options{dir};
        become($options{user}) if $options{user};
        exec { $command->[0] } @$command or croak "cannot run $command->[0]: $!";
    };
    return background($start, $options{last_signal} // 'KILL');
}

sub become ($user) {
    my ($uid, $gid) = (getpwnam $user)[ 2, 3 ];
    $) = "$gid $gid";    ## no critic (RequireLocalizedPunctuationVars)
    POSIX::setgid($gid) or croak "cannot join the group of $user: $!";
    POSIX::setuid($uid) or croak "cannot become $user: $!";
    return;
}

# Runs a program to its end and returns its output, or dies with it. Options as for spawn.
sub run ($command, %options) {
    state $outputs = scratch_dir('output');
    my $log = "$outputs/$$";
    spew($log, '');
    my $status = reap(spawn($command, last_signal => 'TERM', %options, log => $log));
    croak "$command->[0] failed:\n", slurp($log) if $status;
    return slurp($log);
}

sub cores () { return run([qw(getconf _NPROCESSORS_ONLN)]) + 0 }

sub alive ($pid) {
    return 0 unless $pid && $children{$pid};
    return 1 if waitpid($pid, WNOHANG) == 0;
    delete $children{$pid};
    return 0;
}

# Waits for a child to end, and returns its status.
sub reap ($pid) {
    waitpid $pid, 0;
    delete $children{$pid};
    return $?;
}

# Signals a child, if it still runs, and waits for it to end.
sub finish ($pid, $signal = 'TERM') {
    return unless alive($pid);
    kill $_, $pid for $signal, 'CONT';
    reap($pid);
    return;
}

1;
