# Replica: one MySQL database replicated by one source, driven through the public SQL interface.
package Replica;

use v5.36;
use Carp qw(croak);
use Compare qw(table_differences);
use Process qw(poll_until);

# The source is called $name, and so is its MySQL database unless the option "database" says else.
# That database is created if need be; nothing is replicated before add.
sub new ($class, $mysql, $pg, $name, %options) {
    my $database = $options{database} // $name;
    $mysql->sql("CREATE DATABASE `$database`")
      unless $mysql->value('SELECT 1 FROM information_schema.schemata WHERE schema_name = ?',
        $database);
    return bless { mysql => $mysql->in($database), pg => $pg, name => $name }, $class;
}

sub name ($self) { return $self->{name} }
sub mysql ($self) { return $self->{mysql} }    # with the replicated database as its default
sub pg ($self) { return $self->{pg} }

# Calls mysql_cdc.$function(source, positional..., name => value...).
sub call ($self, $function, $positional = [], %named) {
    my @names = sort keys %named;
    my $arguments = join ', ', ('?') x (1 + @$positional), map { "$_ => ?" } @names;
    $self->{pg}
      ->sql("SELECT mysql_cdc.$function($arguments)", $self->{name}, @$positional, @named{@names});
    return $self;
}

sub add_source ($self, %options) {
    return $self->call('add_source', [ $self->{mysql}->dsn ], %options);
}
sub add_table ($self, $table, %options) { return $self->call('add_table', [$table], %options) }
sub add_tables ($self, %options) { return $self->call('add_tables', [], %options) }
sub add ($self, %options) { return $self->add_source->add_tables(%options) }
sub pause ($self) { return $self->call('pause') }
sub resume ($self) { return $self->call('resume') }

sub remove ($self) {
    $self->{pg}
      ->sql('SELECT mysql_cdc.remove_source(source) FROM mysql_cdc.sources WHERE source = ?',
        $self->{name});
    return $self;
}

sub wait ($self, $seconds = Process::patience()) {    ## no critic (ProhibitBuiltinHomonyms)
    my $error = $self->{pg}
      ->error('CALL mysql_cdc.wait(?, timeout => ?::interval)', $self->{name}, "$seconds s");
    croak $error, "The server's log ends:\n", $self->{pg}->log_tail(15) if $error;
    return $self;
}

# An expression over this source's row in mysql_cdc.sources.
sub source ($self, $expression) {
    return $self->{pg}
      ->value("SELECT $expression FROM mysql_cdc.sources WHERE source = ?", $self->{name});
}

# An expression over a table's row in mysql_cdc.tables.
sub table ($self, $table, $expression) {
    return $self->{pg}
      ->value("SELECT $expression FROM mysql_cdc.tables WHERE source = ? AND source_table = ?",
        $self->{name}, $table);
}

sub poll_source ($self, $condition) {
    local $self->{pg} = $self->{pg}->connected;
    return poll_until("$condition of source $self->{name}", sub { $self->source($condition) });
}

sub poll_table ($self, $table, $condition) {
    local $self->{pg} = $self->{pg}->connected;
    return poll_until("$condition of table $table", sub { $self->table($table, $condition) });
}

# The tables that were copied more than once.
sub recopied ($self) {
    return $self->{pg}->column(
        'SELECT source_table FROM mysql_cdc.tables WHERE source = ? AND copies > 1 ORDER BY 1',
        $self->{name});
}

# MySQL's name of each table => its target's, quoted.
sub targets ($self) {
    my $rows = $self->{pg}->sql(<<~'SQL', $self->{name}, $self->{mysql}->database);
        SELECT source_table, target::text FROM mysql_cdc.tables
        WHERE source = ? AND source_database = ? AND state <> 'dropped'
        SQL
    return { map { @$_ } @$rows };
}

# One line for each way in which Postgres differs from MySQL; none if they are equal. Options:
#   tables         compare only these, rather than require that all of MySQL's are replicated
#   extra_columns  allow columns in the targets that MySQL does not have
#   pg             read the targets from this server, such as a standby
sub differences ($self, %options) {
    my ($mysql, $pg) = map { $_->connected } $self->{mysql}, $options{pg} // $self->{pg};
    my $targets = $self->targets;
    my %wanted =
      map { $_ => 1 } $options{tables}
      ? $options{tables}->@*
      : $mysql->column(q{SHOW FULL TABLES WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')});
    my @found =
      $options{tables} ? () : map { "$_: not in MySQL" } grep { !$wanted{$_} } sort keys %$targets;

    for my $table (sort keys %wanted) {
        if (!$targets->{$table}) {
            push @found, "$table: not replicated";
            next;
        }
        my $columns = $pg->sql(<<~'SQL', $self->{name}, $mysql->database, $table);
            SELECT source_column, target_column FROM mysql_cdc.columns
            WHERE source = ? AND source_database = ? AND source_table = ?
            SQL
        push @found,
          table_differences(
            $mysql, $table, $pg, $targets->{$table},
            columns => { map { @$_ } @$columns },
            extra_columns => $options{extra_columns});
    }
    return @found;
}

1;
