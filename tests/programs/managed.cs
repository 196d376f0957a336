// A loop for Mono's profiler, with known calls and allocations, one collection and one wait for a monitor.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

class Node { public Node next; public long value; }

static class Game {
    static readonly object gate = new object();
    static Node kept;
    static volatile bool isHeld;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Spawn(int count) { for (int i = 0; i < count; i++) kept = new Node { next = kept, value = i }; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Compute(int rounds) { long sum = 1; for (int i = 0; i < rounds; i++) sum = sum * 3 + i; return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail() { throw new InvalidOperationException(); }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Tick(int frame) {
        Spawn(100);
        Compute(200000);
        if (frame == 5) try { Fail(); } catch (InvalidOperationException) { }
        if (frame == 20) for (int i = 0; i < 10; i++) GC.Collect();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Save() { lock (gate) { } }

    static void Main() {
        for (int frame = 0; frame < 40; frame++) Tick(frame);
        var holder = new Thread(() => { lock (gate) { isHeld = true; Compute(100000000); } }) { Name = "holder" };
        holder.Start();
        while (!isHeld) Thread.Sleep(1);
        Save();
        holder.Join();
    }
}
