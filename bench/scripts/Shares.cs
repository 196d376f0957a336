// Spends 60, 30 and 10 % of each round in three functions, and prints the seconds and the shares that it measured.
using System;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.CompilerServices;

static class Shares
{
    const int StepsPerTenth = 1000;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long mix(long x, long i) { return (x * 31 + i) % 1000003; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long heavy(long x)
    {
        for (int i = 0; i < 6 * StepsPerTenth; i++) {
            for (int j = 0; j < 24; j++) x = (x * 17 + j) % 1000003;
            x = mix(x, i);
        }
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long medium(long x)
    {
        for (int i = 0; i < 3 * StepsPerTenth; i++) {
            for (int j = 0; j < 24; j++) x = (x * 17 + j) % 1000003;
            x = mix(x, i);
        }
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long light(long x)
    {
        for (int i = 0; i < StepsPerTenth; i++) {
            for (int j = 0; j < 24; j++) x = (x * 17 + j) % 1000003;
            x = mix(x, i);
        }
        return x;
    }

    static void Main(string[] arguments)
    {
        long x = 1, inHeavy = 0, inMedium = 0, inLight = 0;
        for (int round = int.Parse(arguments[0]); round > 0; round--) {
            long start = Stopwatch.GetTimestamp();
            x = heavy(x);
            long afterHeavy = Stopwatch.GetTimestamp();
            x = medium(x);
            long afterMedium = Stopwatch.GetTimestamp();
            x = light(x);
            inLight += Stopwatch.GetTimestamp() - afterMedium;
            inMedium += afterMedium - afterHeavy;
            inHeavy += afterHeavy - start;
        }
        double all = inHeavy + inMedium + inLight;
        Console.WriteLine(string.Format(CultureInfo.InvariantCulture, "{0:F4} {1:F2} {2:F2} {3:F2}",
            all / Stopwatch.Frequency, 100 * inHeavy / all, 100 * inMedium / all, 100 * inLight / all));
    }
}
