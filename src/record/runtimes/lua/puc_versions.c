#include "record/runtimes/lua/puc.h"

static const struct puc_version versions[] = {
    {501, .state = {10, 32, 40}, .call = {8, 16, 0, 24},
     .prototype = {9, 16, 24, 40, 48, 56, 64, 76, 80, 84, 92, 72, 96, 0, 0}, .closure = {32, 40},
     .table = {16, 32, 40, 24}, .upvalue_pointer = 16, .userdata_metatable = 16,
     .op = {4, 5, PUC_ABSENT, 6, 11, 22, 28, 36}},
    {502, .state = {10, 24, 32}, .call = {0, 8, 48, 56},
     .prototype = {9, 16, 24, 40, 48, 56, 72, 84, 88, 92, 100, 80, 104, 0, 0}, .closure = {24, 32},
     .table = {40, 24, 40, 24}, .upvalue_pointer = 16, .userdata_metatable = 16,
     .op = {5, PUC_ABSENT, 6, 7, 12, 23, 29, 37}},
    {503, .state = {12, 24, 32}, .call = {0, 8, 32, 40},
     .prototype = {9, 48, 56, 72, 80, 88, 104, 20, 24, 28, 36, 16, 40, 0, 0}, .closure = {24, 32},
     .table = {40, 24, 32, 24}, .upvalue_pointer = 0, .userdata_metatable = 16,
     .op = {5, PUC_ABSENT, 6, 7, 12, 30, 36, 44}},
    {504, .state = {10, 24, 32}, .call = {0, 8, 0, 32},
     .prototype = {10, 56, 64, 88, 104, 80, 112, 20, 24, 28, 36, 16, 44, 96, 40}, .closure = {24, 32},
     .table = {40, 24, 24, 9}, .upvalue_pointer = 16, .userdata_metatable = 24,
     .op = {9, PUC_ABSENT, 11, 14, 20, 56, 68, 79}},
    {505, .state = {11, 24, 32}, .call = {0, 8, 0, 32},
     .prototype = {10, 56, 64, 88, 104, 80, 112, 20, 24, 28, 36, 16, 44, 96, 40}, .closure = {24, 32},
     .table = {32, 24, 24, 9}, .upvalue_pointer = 16, .userdata_metatable = 24,
     .op = {9, PUC_ABSENT, 11, 14, 20, 56, 68, 79}},
};

const struct puc_version *puc_version_of(int number)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].number == number)
            return &versions[i];
    return NULL;
}
