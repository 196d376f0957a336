#include "analysis/why/roles.h"

#include "capture/read/code_facts.h"

#include <fnmatch.h>

/* Patterns are fnmatch()'s, with a bar between them. The first row that matches holds. */
struct role_row {
    enum role role;
    const char *patterns;
};

static const struct role_row labels[] = {
    {ROLE_SLEEP, "?nanosleep?|?clock_nanosleep?"},
    {ROLE_FUTEX, "?futex*"},
    {ROLE_JAVA_WAIT, "?WAITING?|?TIMED_WAITING?"},
    {ROLE_PARKED, "?parked?"},
    {ROLE_FILLER, "?not seen?|?ended?"},
    {ROLE_RUNNABLE, "?runnable?"},
    {ROLE_WORLD_STOPPED, "?world stopped?"},
    {ROLE_HEAP_STALL, "?stack scan?"},
    {ROLE_LOCK, "?flock?"},
    {ROLE_DISK, "?fsync?|?fdatasync?|?sync*|?msync?|?pread*|?pwrite*|?page fault?"},
    {ROLE_FORK, "?fork?|?clone?|?clone3?|?vfork?"},
    {ROLE_NO_STACK, "?no stack?"},
    {ROLE_CUT, "?cut?"},
    {ROLE_TRACED, "?traced?"},
    {ROLE_SHADER_COMPILER, "?first draw?"},
    {ROLE_NONE, "?jit?"},
    {ROLE_LABEL, "*]"},
};

static const struct role_row functions[] = {
    {ROLE_PRESENT,
     "vkQueuePresentKHR|vkAcquireNextImage*|vkWaitForFences|vkWaitSemaphores*|vkQueueWaitIdle|"
     "vkWaitForPresent*|vkGetQueryPoolResults|glGetQueryObject*|glMapBuffer*|glMapNamedBuffer*|"
     "vkDeviceWaitIdle|glXSwapBuffers|eglSwapBuffers*|eglClientWaitSync*|glFinish|glClientWaitSync|"
     "SDL_RenderPresent|SDL_GL_SwapWindow|SDL_GL_SwapBuffers|SDL_Flip|SDL_UpdateWindowSurface*"},
    {ROLE_LOCK, "*pthread_mutex_*lock*|*pthread_rwlock_*lock*|*lll_lock_wait*|mtx_*lock|"
                "*Mutex*::lock_contended*|*RwLock*::*_contended*|parking_lot::*::lock_*slow|"
                "java.util.concurrent.locks.*Lock.*[lL]ock*|sync.(?Mutex).Lock|sync.(?RWMutex).*Lock|"
                "RtlEnterCriticalSection|RtlAcquireSRWLock*"},
    {ROLE_GIL, "take_gil|PyEval_RestoreThread|PyEval_AcquireThread|PyGILState_Ensure"},
    {ROLE_HEAP_STALL, "MemAllocator::*allocate*|*Heap::mem_allocate*|ZPageAllocator::*|GCLocker::*|JVM_GC"},
    {ROLE_SAFEPOINT, "VMThread::execute|SafepointSynchronize::block"},
    {ROLE_SLEEP, "java.lang.Thread.sleep*|time.Sleep"},
    {ROLE_SCHEDULER, "runtime.schedule|runtime.findRunnable|runtime.findrunnable|runtime.sysmon|runtime."
                     "mcall|runtime.templateThread"},
    {ROLE_ALLOCATOR,
     "malloc|calloc|realloc|free|cfree|posix_memalign|aligned_alloc|__libc_malloc|__libc_free|"
     "_int_malloc|_int_free|reallocarray|memalign|judder_alloc|judder_free|_Zn[wa]m*|"
     "_Zd[la]Pv*|operator new*|operator delete*|RtlAllocateHeap|RtlReAllocateHeap|RtlFreeHeap"},
    {ROLE_COLLECTOR, "PyGC_Collect|_PyGC_Collect*|gc_collect_main|gc_collect_with_callback|lua_gc|luaC_step|"
                     "luaC_fullgc|lj_gc_step*|lj_gc_fullgc|v8::internal::Heap::*Collect*Garbage*|"
                     "v8::internal::Heap::PerformGarbageCollection*|GC_gcollect|GC_try_to_collect*|"
                     "sgen_perform_collection|rb_gc_start|gc_start|runtime.gc[A-Z]*|runtime.GC|runtime."
                     "bgsweep|runtime.wbBufFlush*"},
    {ROLE_SHADER_COMPILER, "glCompileShader*|glLinkProgram*|glProgramBinary*|vkCreate*Pipelines*|"
                           "glSpecializeShader*|glCreateShaderProgramv*|glGetShaderiv|glGetProgramiv*|"
                           "glGetProgramBinary*|glProgramString*|"
                           "vkCreateShader*|_mesa_compile_shader|_mesa_glsl_*|_mesa_link_program|glslang::*|"
                           "shaderc_compile*|spirv_to_nir|aco_compile_shader|D3DCompile*"},
    {ROLE_GPU_ALLOCATOR, "glTex*Storage*|glTexImage?DMultisample|gl*bufferStorage*|gl*BufferStorage*|"
                         "vkAllocateMemory|vkFreeMemory|vkCreateSwapchainKHR"},
    {ROLE_UPLOAD, "glTex*Image*|glCompressedTex*|glBuffer*Data*|glNamedBuffer*Data*|vkCopyMemoryToImage*|"
                  "_mesa_Tex*Image*|SDL_UpdateTexture|SDL_CreateTextureFromSurface"},
    {ROLE_READBACK, "glRead*Pixels*|glGet*Tex*Image*|glGet*BufferSubData*|vkCopyImageToMemory*|"
                    "_mesa_ReadPixels|SDL_RenderReadPixels"},
    {ROLE_IMAGE_DECODER,
     "png_read_*|png_image_finish_read|png_process_data|jpeg_read_*|jpeg_start_decompress|"
     "tjDecompress*|tj3Decompress*|WebPDecode*|IMG_Load*|stbi_load*|lodepng_decode*|"
     "spng_decode*|TIFFRead*|DGifSlurp|avifDecoder*|JxlDecoderProcessInput|"
     "gdk_pixbuf_new_from_*|*Image*::decode|*Image*::decode(*"},
    {ROLE_IMAGE_ENCODER, "png_write_*|png_image_write_*|jpeg_write_*|tjCompress*|WebPEncode*|IMG_Save*|"
                         "stbi_write_*|lodepng_encode*"},
    {ROLE_AUDIO_DECODER,
     "ov_read*|vorbis_synthesis*|stb_vorbis_decode*|stb_vorbis_get_*|opus_decode*|op_read*|"
     "mpg123_read*|mpg123_decode*|mad_frame_decode|FLAC__stream_decoder_process*|"
     "drflac_read*|drmp3_read*|sf_read*|Mix_LoadWAV*"},
    {ROLE_DECOMPRESSOR, "inflate|inflate_fast|zng_inflate|uncompress|uncompress2|gzread|ZSTD_decompress*|"
                        "LZ4_decompress*|LZ4F_decompress*|BZ2_bzDecompress|BrotliDecoderDecompress*|"
                        "libdeflate_*_decompress*|tinfl_decompress*|snappy::*Uncompress*"},
    {ROLE_COMPRESSOR,
     "deflate|zng_deflate|gzwrite|ZSTD_compress*|LZ4_compress*|LZ4F_compress*|BZ2_bzCompress|"
     "BrotliEncoderCompress*|libdeflate_*_compress|tdefl_compress*|snappy::*Compress*"},
    {ROLE_HASH,
     "EVP_Digest*|EVP_PBE_scrypt|PKCS5_PBKDF2_HMAC*|HMAC|HMAC_Update|SHA[0-9]*|MD5|MD5_*|MD5Update|"
     "sha[0-9]*_block*|sha[0-9]*_update|sha[0-9]*_transform|md5_update|XXH[0-9]*|blake[23]*|crc32|"
     "crc32_z|crypt|crypt_r*|argon2*_hash*|gcry_md_*|nettle_sha*|mbedtls_sha*|crypto_pwhash*"},
    {ROLE_REGEX,
     "regexec|pcre_exec|pcre2_match*|pcre2_jit_match*|Perl_regexec_flags|Perl_re_intuit_start|onig_search*|"
     "onig_match*|re2::RE2::*Match*|std::regex_*|java.util.regex.Matcher.*"},
    {ROLE_FORK, "fork|__fork|__libc_fork|_Fork|vfork|__vfork|posix_spawn|posix_spawnp|__spawni*"},
    {ROLE_HELPER, "__tls_get_addr*|_dl_find_object|_dl_tlsdesc*|now|*::now|*::now()"},
    {ROLE_LINKER,
     "dlopen*|__dlopen|___dlopen|dlmopen|dlclose|_dl_open*|_dl_fixup|_dl_runtime_resolve*|LdrLoadDll"},
    {ROLE_RESOLVER, "getaddrinfo|getnameinfo|gethostbyname*|gethostbyaddr*"},
    {ROLE_WAITER, "sched_yield|__sched_yield"},
    {ROLE_INTERPRETER, "_PyEval_*|PyEval_Eval*|PyObject_*[cC]all*|_PyObject_*[cC]all*|PyRun_*|lua_*call*|"
                       "lua_resume|luaV_execute|luaD_*|Builtins_*"},
    {ROLE_HELPER, "runtime.*|internal/*|syscall.*|net.(?netFD).*|net.(?conn).*"},
};

/* For a stripped function, by the strings that it refers to. */
static const struct role_row strings[] = {
    {ROLE_COLLECTOR,
     "gc: collecting generation*|gc: done, *|gc: objects in each generation*|gc_mark*|gc_sweep*"},
    {ROLE_IMAGE_LOADER, "*[dD]ecod*[iI]mage*|*PNG*"},
};

/* For the functions that no row above knows. */
static const struct role_row modules[] = {
    {ROLE_HELPER,
     "libc.so*|libc-*|libm.so*|libpthread*|libstdc++*|libc++*|libgcc_s*|libffi*|?vdso?|ld-musl*"},
    {ROLE_HELPER, "ntdll.*|kernel32.dll|kernelbase.dll|ucrtbase.dll|msvcrt.dll"},
    {ROLE_INTERPRETER, "python[23]*|libpython*|luajit*|libluajit*|lua5*|liblua*|node|libnode*|perl|perl5*|"
                       "libperl*|ruby[0-9]*|libruby*|tclsh*|libtcl*|php[0-9]*"},
    {ROLE_SHADER_COMPILER, "libshaderc*|libglslang*|libnvidia-glvkspirv*|libnvidia-gpucomp*|libdxcompiler*"},
    {ROLE_HELPER, "libjudder-graphics.so|libjvm.so|libjli.so|libcoreclr.so|mono-sgen|libmono*-2.0.so*"},
    {ROLE_COMPILER, "libLLVM*|libclrjit.so"},
    {ROLE_DRIVER, "*_dri.so|libgallium*|libvulkan_*|libnvidia-*core*|amdvlk*"},
    {ROLE_AUDIO_DECODER, "libmpg123*|libmad.*"},
};

/* What stands among a script's functions, but has no file. */
static const struct role_row runtime_parts[] = {
    {ROLE_COLLECTOR, SCRIPT_COLLECTOR},
    {ROLE_GIL, SCRIPT_LOCK_WAIT},
    {ROLE_INTERPRETER, "*]"},
};

static const struct role_row last_resorts[] = {
    {ROLE_WAITER, "*[wW]ait*|*[sS]leep*|*[sS]pin_lock*|*[sS]pin[lL]ock*"},
};

static bool matches(const char *patterns, const char *name)
{
    for (const char *end; *patterns; patterns = end + !!*end) {
        end = strchrnul(patterns, '|');
        char pattern[64] = "";
        if (*patterns != *name && !strchr("*?", *patterns))
            continue;
        if (!fnmatch(memcpy(pattern, patterns, (size_t)(end - patterns)), name, 0))
            return true;
    }
    return false;
}

static enum role look_up(const struct role_row *rows, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (matches(rows[i].patterns, name))
            return rows[i].role;
    return ROLE_NONE;
}

/* A script is free to call its own function `free` or `deflate`. */
static enum role role_of_script(const char *name, bool has_file)
{
    return has_file ? look_up(last_resorts, COUNT_OF(last_resorts), name)
                    : look_up(runtime_parts, COUNT_OF(runtime_parts), name);
}

enum role role_of_site(const struct capture *capture, uint32_t id)
{
    struct site site = capture_site(capture, id);
    const char *name = function_name(capture, id);
    if (capture_site_is_script(capture, id))
        return role_of_script(name, *capture_text(capture, site.file));
    if (*name == '[')
        return look_up(labels, COUNT_OF(labels), name);
    enum role role = look_up(functions, COUNT_OF(functions), name);
    struct function_hints hints = capture_function_hints(capture, id);
    for (size_t i = 0; i < COUNT_OF(hints.strings) && hints.strings[i]; i++)
        role = role ?: look_up(strings, COUNT_OF(strings), capture_text(capture, hints.strings[i]));
    role = role ?: look_up(modules, COUNT_OF(modules), capture_text(capture, site.category));
    return role ?: look_up(last_resorts, COUNT_OF(last_resorts), name);
}

const char *function_name(const struct capture *capture, uint32_t site)
{
    return capture_text(capture,
                        capture_function_hints(capture, site).own_name ?: capture_site(capture, site).name);
}

bool is_real_name(const char *name)
{
    return *name && *name != '[' && !strstr(name, "+0x") && strncmp(name, "0x", 2) != 0;
}
