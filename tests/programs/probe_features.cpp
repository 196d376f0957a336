#include "probe_features.c" // NOLINT(bugprone-suspicious-include): the same source, as C++

int main()
{
    return use_everything();
}
