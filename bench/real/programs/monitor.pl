# A Perl loop that plants three hitches in turn. Frames come from its calls of select.
use strict;
use warnings;
use Fcntl ':flock';
use Time::HiRes 'time';

sub hash_sources {
    my @files = ('big.txt') x 9;
    my $ids = `git hash-object @files`;
}

sub lock_spool {
    open my $holder, '<', 'spool.lock.fifo' or die $!;
    sysread $holder, my $byte, 1;
    close $holder;
    open my $spool, '<', 'spool.lock' or die $!;
    flock $spool, LOCK_EX;
}

sub match_lines {
    my $stop = time + 0.05;
    ('ab' x 300) =~ /^(.*)(.*)\1c?\2[xy]/ while time < $stop;
}

my @plants = qw(hash_sources lock_spool match_lines);
open my $truth, '>>', 'truth.txt' or die $!;
for my $frame (-20 .. 89) {
    select undef, undef, undef, 0.016;
    next if $frame < 0 || $frame % 10;
    my ($plant, $start) = ($plants[$frame / 10 % @plants], time);
    main->can($plant)->();
    printf $truth "%s %.0f %.0f\n", $plant, $start * 1e9, time * 1e9;
}
