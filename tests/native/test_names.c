#include "support.h"

#include "native/modules/system_code.h"
#include "native/names/name_query.h"
#include "native/names/symbol_name.h"

static void symbols_get_their_display_names(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"tick.constprop.0.isra.0.cold", "tick"},
        {"tick.part.0", "tick"},
        {"read@@GLIBC_2.2.5", "read"},
        {"runtime.main", "runtime.main"},
        {"_ZN4game4tickEf.llvm.123456", "game::tick"},
        {"_ZN4game4nameB5cxx11Ev", "game::name"},
        {"_Z5twiceIiET_S0_", "twice<int>"},
        {"_ZN4game5World4tick17h0123456789abcdefE", "game::World::tick"},
        {"_ZN4game4tick17h0123456789abcdefE.llvm.42", "game::tick"},
        {"_ZN42_$LT$game..World$u20$as$u20$game..Step$GT$4step17h0123456789abcdefE",
         "<game::World as game::Step>::step"},
        {"_RNvCs1234_4game4tick", "game::tick"},
        {"_Znot_mangled", "_Znot_mangled"},
        {"?step@World@game@@QEAAXM@Z", "game::World::step"},
        {"??1World@game@@QEAA@XZ", "game::World::~World"},
        {"??$twice@H@@YAHH@Z", "??$twice@H@@YAHH@Z"},
        {"?step@World", "?step@World"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = symbol_display_name(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
        free(name);
    }
}

static void queries_match_awkward_names(void **state)
{
    (void)state;
    const struct {
        const char *query, *name;
        enum name_match match;
    } cases[] = {
        {"World::step", "<game::World as game::Step>::step", MATCH_PARTIAL},
        {"game::World::tick", "<game::World<f32>>::tick", MATCH_WHOLE},
        {"game::run", "game::run::<fn() -> u8>", MATCH_WHOLE},
        {"tick", "game::tick::{{closure}}", MATCH_NONE},
        {"tick", "(anonymous namespace)::tick", MATCH_WHOLE},
        {"tick", "run<game::tick>", MATCH_NONE},
        {"Job::operator()", "Job<int>::operator()", MATCH_WHOLE},
        {"Job::operator()(int)", "Job::operator()", MATCH_WHOLE},
        {"operator<", "Key<int>::operator< <char>", MATCH_PARTIAL},
        {"operator<", "Key::operator<<", MATCH_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct name_query query = name_query_parse(cases[i].query);
        if (name_query_match_name(&query, cases[i].name) != cases[i].match)
            fail_msg("%s against %s", cases[i].query, cases[i].name);
        name_query_free(&query);
    }
}

static void system_code_is_told_from_the_programs(void **state)
{
    (void)state;
    assert_true(is_system_library("/usr/lib/x86_64-linux-gnu/libSDL2-2.0.so.0"));
    assert_true(is_system_library("/opt/toolchain/lib64/libstdc++.so.6"));
    assert_false(is_system_library("/opt/game/lib/libengine.so"));
    assert_true(is_system_library("/steam/Proton 9.0/files/lib64/wine/x86_64-unix/win32u.so"));
    assert_true(is_windows_library("/steam/compatdata/7/pfx/drive_c/windows/system32/d3d11.dll"));
    assert_true(is_windows_library("/steam/common/Game/VCRUNTIME140.dll"));
    assert_false(is_windows_library("/home/me/.wine/drive_c/Game/engine.dll"));
    const char *const elsewhere[] = {
        "/run/host/usr/lib/x86_64-linux-gnu/dri/radeonsi_dri.so",
        "/run/host/lib64/libnvidia-glcore.so.550.67",
        "/run/gfx/main/usr/lib/libvulkan_radeon.so",
        "/snap/core22/1380/lib/x86_64-linux-gnu/libz.so.1",
        "/snap/game/7/gpu-2404/usr/lib/x86_64-linux-gnu/libgallium.so",
        "/var/lib/snapd/lib/gl/libGLX_nvidia.so.0",
        "/var/lib/snapd/hostfs/usr/lib/libcuda.so.1",
        "/nix/store/0c6kzph7l0dcbfmjap64f0czdafn3b7x-mesa-24.0.5-drivers/lib/dri/iris_dri.so",
    };
    for (size_t i = 0; i < COUNT_OF(elsewhere); i++)
        assert_true(is_system_library(elsewhere[i]));
    assert_false(is_system_library("/run/host/home/user/game/lib/libengine.so"));
    assert_false(is_system_library("/snap/game/7/engine/libengine.so"));
    assert_false(is_system_library("/nix/store/"));
    assert_true(
        is_system_source("/nix/store/0c6kzph7l0dcbfmjap64f0czdafn3b7x-glibc-2.39-dev/include/stdlib.h"));
    assert_true(is_system_source("/rustc/0123abcd/library/core/src/ptr/mod.rs"));
    assert_false(is_system_source("/home/user/game/include/world.h"));
    assert_true(is_system_function("__gnu_cxx::__ops::_Iter_less_iter::operator()", false));
    assert_true(is_system_function("core::ptr::drop_in_place<game::World>", true));
    assert_true(is_system_function("<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop", true));
    assert_true(is_system_function("<&T as core::fmt::Debug>::fmt", true));
    assert_true(is_system_function("<&mut std::fs::File as std::io::Write>::write", true));
    assert_true(is_system_function("hashbrown::raw::RawTable<T,A>::reserve_rehash", true));
    assert_false(is_system_function("<u32 as game::Step>::step", true));
    assert_false(is_system_function("<game::World>::tick", true));
    assert_false(is_system_function("<game::World as core::fmt::Debug>::fmt", true));
    assert_false(is_system_function("<alloc::vec::Vec<T> as game::Step>::step", true));
    assert_false(is_system_function("core::World::tick", false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_get_their_display_names),
        cmocka_unit_test(queries_match_awkward_names),
        cmocka_unit_test(system_code_is_told_from_the_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
