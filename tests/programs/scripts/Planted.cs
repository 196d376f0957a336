// Planted stacks for .NET and Mono. The first argument names the scenario. The tests find lines by their comments.
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Game
{
    static class Native
    {
        public delegate void Callback();

        [DllImport("planted")] public static extern double cpu_seconds();
        [DllImport("planted")] public static extern void native_left();
        [DllImport("planted")] public static extern void native_right();
        [DllImport("planted")] public static extern void native_work();
        [DllImport("planted")] public static extern void native_wait();
        [DllImport("planted")] public static extern void native_call_back(Callback callback);
        [DllImport("planted")] public static extern void native_end_frame();
    }

    class Box<T>
    {
        public class Lid
        {
            [MethodImpl(MethodImplOptions.NoInlining)]
            public void Open<U>() { Planted.Work(); Planted.Sink++; }
        }
    }

    interface ISide { void Run(); }

    // Each function has a frame of another shape, and ends with a statement so that no call is a tail call.
    class Left : ISide
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public void Run() { LeftLeaf(3); Native.native_left(); Planted.Sink += LeftBuffer(2); }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void LeftLeaf(int n) { Planted.Sink = Planted.Sink * 31 + n; }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static unsafe long LeftBuffer(int n)
        {
            long* words = stackalloc long[n + (int)(Planted.Sink & 7)];
            LeftLeaf(n);
            return words[1];
        }
    }

    class Right : ISide
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public void Run()
        {
            try { RightSwitch(Planted.Sink); } finally { RightLeaf(5); Native.native_right(); }
            Planted.Sink++;
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void RightLeaf(long n) { Planted.Sink = Planted.Sink * 17 + n; }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void RightSwitch(long n)
        {
            switch (n & 7) {
            case 0: return;
            case 1: RightLeaf(n); break;
            case 2: RightLeaf(n * 3); RightLeaf(n); break;
            case 3: Planted.Sink ^= 9; return;
            case 4: RightLeaf(n >> 2); break;
            }
            Planted.Sink += n;
        }
    }

    struct Point { public int X; }

    class Node { public Node Next; }

    public static class Planted
    {
        public static long Sink;
        static Action emitted;
        static readonly List<Node> kept = new List<Node>();

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static void Work()
        {
            for (double end = Native.cpu_seconds() + 0.04; Native.cpu_seconds() < end;)
                for (int i = 0; i < 100000; i++) Sink = Sink * 31 + i; // computes
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Update()
        {
            Work();
            Native.native_work();
            Native.native_call_back(CalledBack);
            new Box<string>.Lid().Open<int>();
            Sink++;
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void CalledBack() { Work(); Sink++; }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Sort()
        {
            var points = new List<Point>();
            for (double spent = 0; spent < 0.15;) {
                for (points.Clear(); points.Count < 2000;) points.Add(new Point { X = points.Count * 7919 % 2003 });
                double start = Native.cpu_seconds();
                points.Sort((a, b) => a.X - b.X);
                spent += Math.Min(Native.cpu_seconds() - start, 0.002);
            }
        }

        static void Emit()
        {
            var method = new DynamicMethod("Emitted", null, null, typeof(Planted), true);
            ILGenerator code = method.GetILGenerator();
            code.Emit(OpCodes.Call, typeof(Planted).GetMethod("Work"));
            code.Emit(OpCodes.Ldc_I8, 1L);
            code.Emit(OpCodes.Stsfld, typeof(Planted).GetField("Sink"));
            code.Emit(OpCodes.Ret);
            emitted = (Action)method.CreateDelegate(typeof(Action));
            emitted();
            Sink++;
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static void InFinally() { Work(); Sink++; }

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static void InCatch() { Work(); Sink++; }

        // A handler runs with the frames of the throw still below it, or with none.
        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Handle(Node nothing)
        {
            try {
                try { Sink += nothing.Next.GetHashCode(); } finally { InFinally(); }
            } catch (NullReferenceException) {
                InCatch();
            }
        }

        static void Alternate()
        {
            ISide[] sides = { new Left(), new Right() };
            for (double end = Native.cpu_seconds() + 0.5; Native.cpu_seconds() < end;)
                for (int i = 0; i < 50000; i++) sides[i & 1].Run();
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Collect() { GC.Collect(); Sink++; }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Allocate()
        {
            while (kept.Count < 2000000 || GC.CollectionCount(0) < 3) kept.Add(new Node());
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Step()
        {
            for (double end = Native.cpu_seconds() + 0.002; Native.cpu_seconds() < end;)
                for (int i = 0; i < 1000; i++) Sink = Sink * 31 + i;
        }

        // Some frames collect, or are stopped by another thread that does.
        static void Frames(bool collectsItself)
        {
            for (int i = 0; i < 1000000; i++) kept.Add(new Node { Next = i > 0 ? kept[i / 2] : null });
            Collect();
            var asked = new SemaphoreSlim(0);
            new Thread(() => { for (;;) { asked.Wait(); Collect(); } }) { IsBackground = true }.Start();
            for (int frame = 0; frame < 70; frame++) {
                if (frame % 17 == 10) {
                    int before = GC.CollectionCount(GC.MaxGeneration);
                    if (collectsItself) Collect(); else asked.Release();
                    while (GC.CollectionCount(GC.MaxGeneration) == before) Step();
                }
                Step();
                Native.native_end_frame();
            }
        }

        // Names are read from the living process, so it stays until its input ends.
        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Rest()
        {
            var reader = new Thread(() => Console.In.ReadToEnd());
            reader.Start();
            while (reader.IsAlive) {
                Native.native_wait(); // calls native_wait
                Thread.Sleep(10); // sleeps
            }
        }

        static void Main(string[] arguments)
        {
            switch (arguments[0]) {
            case "calls": Update(); Sort(); Emit(); Handle(null); Allocate(); break;
            case "alternate": Alternate(); break;
            case "collect": Frames(true); break;
            case "stopped": Frames(false); break;
            case "attached":
                Console.WriteLine("ready");
                while (!System.IO.File.Exists("go")) Thread.Sleep(10);
                Update();
                break;
            case "domain":
                AppDomain.CreateDomain("scripts").ExecuteAssembly(typeof(Planted).Assembly.Location, new[] { "calls" });
                return;
            }
            Rest();
            Console.WriteLine("done");
        }
    }
}
