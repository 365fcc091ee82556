# Tools: finds the servers and the client library that the environment asks for.
package Tools;

use v5.36;
use Carp qw(croak);
use Cwd qw(abs_path);
use Digest::MD5 qw(md5_hex);
use Exporter 'import';
use Fcntl qw(LOCK_EX);
use File::Basename qw(dirname);
use File::Path qw(make_path remove_tree);
use File::Spec;
use List::Util qw(first);
use Process qw(run slurp);

our @EXPORT_OK =
  qw(root build_dir cached with_lock which source_prefix pg_config pg_setting mysql_config conda_prefix);

my %CONDA_PACKAGES = (
    mysql57 => ['mysql=5.7'],
    mysql80 => [ 'mysql-server=8.0.33', 'mysql-client=8.0.33' ],
    mysql84 => [ 'mysql-server=8.4.2', 'mysql-client=8.4.2' ],
    mysql96 => [ 'mysql-server=9.6.0', 'mysql-client=9.6.0' ],
    client84 => ['mysql-devel=8.4.2'],
    rclone => ['rclone'],
    map { ("pg$_" => ["postgresql=$_"]) } 15 .. 18,);
my $ROOT = abs_path(dirname(__FILE__) . '/../..');

sub root () {
    return $ROOT;
}

sub build_dir () {
    my $directory = File::Spec->rel2abs($ENV{BUILD} || 'build', $ROOT);
    make_path($directory);
    return $directory;
}

# Not under $HOME by default: when root runs the tests, Postgres's user must be able to read it.
sub cache_dir () {
    my $directory = $ENV{MYSQL_CDC_CACHE} || "/var/tmp/mysql_cdc-cache-$>";
    make_path($directory, { chmod => oct 755 });
    croak "$directory belongs to another user; set MYSQL_CDC_CACHE" if (lstat $directory)[4] != $>;
    return $directory;
}

sub with_lock ($path, $code) {
    open my $lock, '>', $path or croak "cannot write $path: $!";
    flock $lock, LOCK_EX or croak "cannot lock $path: $!";
    $code->();
    close $lock;
    return;
}

# Returns the cached directory for the words of $key, which $fill->($path) creates the first time.
sub cached ($key, $fill) {
    my $path = cache_dir() . '/data-' . md5_hex(join "\0", @$key);
    with_lock(
        "$path.lock",
        sub {
            return if -d $path;
            remove_tree("$path.new");
            $fill->("$path.new");
            rename "$path.new", $path or croak "cannot create $path: $!";
        });
    return $path;
}

sub which ($names, @directories) {
    @directories = (File::Spec->path, '/usr/sbin') unless @directories;
    my @candidates;
    for my $name (@$names) {
        push @candidates, map { "$_/$name" } @directories;
    }
    return first { -f && -x } @candidates;
}

sub conda_prefix ($name) {
    my $prefix = cache_dir() . "/$name";
    with_lock(
        "$prefix.lock",
        sub {
            return if -d "$prefix/bin";
            croak "$name comes from conda-forge: install micromamba, or give a path instead"
              unless which(['micromamba']);
            my @packages = $CONDA_PACKAGES{$name}->@*;
            say {*STDERR} "# installing @packages from conda-forge into $prefix";
            run([ qw(micromamba create -q -y -c conda-forge -p), $prefix, @packages ]);
        });
    return $prefix;
}

# The installation prefix of a source; empty for the system's MariaDB.
sub source_prefix ($source) {
    return '' if $source eq 'mariadb';
    return conda_prefix($source) if $source =~ /^mysql/ && $CONDA_PACKAGES{$source};
    return abs_path($source) if -d "$source/bin";
    croak
      "SOURCE=$source is not mariadb, mysql57, mysql80, mysql84, mysql96 or an installation prefix";
}

sub config_program ($choice, $program) {
    return $CONDA_PACKAGES{$choice} ? conda_prefix($choice) . "/bin/$program" : $choice;
}

sub cassert_prefix () {
    my $script = "$ROOT/test/build_cassert";
    my $build = sub ($path) {
        say {*STDERR} '# building Postgres with assertions, which takes a few minutes';
        run([ $script, $path ]);
    };
    state $directory = cached([ slurp($script), run([qw(pg_config --version)]) ], $build);
    return "$directory/postgres";
}

sub pg_config () {
    return cassert_prefix() . '/bin/pg_config' if ($ENV{PG_CONFIG} // '') eq 'cassert';
    return config_program($ENV{PG_CONFIG} || 'pg_config', 'pg_config');
}

# Empty when the choice is left to the Makefile.
sub mysql_config () {
    return config_program($ENV{MYSQL_CONFIG} // '', 'mysql_config');
}

sub pg_setting ($name) {
    state %known;
    return $known{$name} //= run([ pg_config(), "--$name" ]) =~ s/\s+\z//r;
}

1;
