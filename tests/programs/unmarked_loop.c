/* A loop of 80 turns without marks or waits. Only think() and draw() run once in each. */
static volatile unsigned sink;

__attribute__((noinline)) static void compute(void)
{
    for (int i = 0; i < 1000000; i++)
        sink = sink * 3 + 1;
}

__attribute__((noinline)) static void think(void)
{
    for (int i = 0; i < 3; i++)
        compute();
    sink++;
}

__attribute__((noinline)) static void draw(void)
{
    compute();
    sink++;
}

int main(void)
{
    for (int turn = 0; turn < 80; turn++) {
        compute();
        think();
        draw();
    }
    return 0;
}
