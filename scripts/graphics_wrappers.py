"""Writes the wrappers of OpenGL's or Vulkan's calls, with the types that Khronos's registry gives them.

Usage: graphics_wrappers.py gl|vulkan OUTPUT [REGISTRY]
"""
import re
import sys
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree


class Rule(NamedTuple):
    """What to do around the calls that match. In its C code, `call` is the timed call and `result` its result.

    $0 is the first argument. ${width|1} is the first of these that the call has, or else the last as it stands.
    """
    names: str
    after: str = ""
    before: str = ""


class Command(NamedTuple):
    name: str
    result: str
    parameters: str
    arguments: list[str]
    rule: Rule


TEXTURE = "(Tex|Texture)"
EXTENT = "(struct extent){${width|0}, ${height|1}, ${depth|1}}"
PLAIN = "timed_call_end(call);"
WORK = "gl_before_work();"
PAUSE = "gl_timestamps_pause();"

# Each also with the suffixes of GL_SUFFIXES. src/analysis/why/roles.c tells what a call's name means to `why`.
GL_RULES = [
    Rule(r"gl(Multi)?Draw(Range)?(Arrays|Elements|TransformFeedback)[A-Za-z]*[a-z]|glDraw(Range)?(Arrays|Elements)|"
         r"glMultiDraw(Arrays|Elements)|glDrawTransformFeedback|glDispatchCompute(Indirect)?",
         "gl_after_draw(call, is_first);", "bool is_first = gl_before_draw();"),
    Rule(r"glClear|glClearBuffer(iv|uiv|fv|fi)|glBlit(Named)?Framebuffer|glGenerate(Texture)?Mipmap|glCallLists?|"
         rf"glCopy{TEXTURE}(Sub)?Image\dD", PLAIN, WORK),
    Rule("glBegin", before=WORK),
    Rule("glNewList", before="gl_timestamps_set_in_list(true);"),
    Rule("glEndList", "gl_timestamps_set_in_list(false);"),
    Rule("glPushDebugGroup", before="gl_timestamps_push_group(message, length);"),
    Rule("glPopDebugGroup", before="gl_timestamps_pop_group();"),

    Rule("glCreate(Shader|Program)(Object)?", "gl_shader_created(result);"),
    Rule("glShaderSource", "gl_shader_has_source($0, $1, (const char *const *)$2, $3);"),
    Rule("glShaderBinary", "gl_shaders_have_binary($0, $1, $3, $4);"),
    Rule("glAttach(Shader|Object)", "gl_shader_attached($0, $1, true);"),
    Rule("glDetach(Shader|Object)", "gl_shader_attached($0, $1, false);"),
    Rule("glObjectLabel", "gl_object_labelled($0, $1, $3, $2);"),
    Rule("glUseProgram(Object)?", "gl_program_used($0);"),
    Rule("glCompileShader|glSpecializeShader", "gl_shader_compiled(call, $0);"),
    Rule("glLinkProgram", "gl_program_linked(call, $0);"),
    Rule("glProgramBinary", "gl_program_loaded(call, $0, $2, $3);"),
    Rule("glCreateShaderProgramv", "gl_program_made(call, result, $1, $2);"),
    # A driver that compiles on a thread of its own waits for that in these.
    Rule("glGetShaderiv|glGetProgramiv|glGetProgramBinary", "gl_shader_awaited(call, $0);"),
    Rule("glProgramString", PLAIN),

    Rule(rf"gl{TEXTURE}(Sub)?Image\dD", f"gl_moved_pixels(call, {EXTENT}, format, type);"),
    Rule(rf"glCompressed{TEXTURE}(Sub)?Image\dD", f"timed_call_end_on_image(call, {EXTENT}, imageSize);"),
    Rule(rf"gl{TEXTURE}Storage\dD(Multisample)?|glTexImage\dDMultisample|gl(Named)?RenderbufferStorage(Multisample)?",
         f"timed_call_end_on_image(call, {EXTENT}, 0);"),
    Rule("gl(Named)?Buffer((Sub)?Data|Storage)", "timed_call_end_on_buffer(call, size);"),
    Rule("glReadn?Pixels|glGetTextureSubImage", f"gl_moved_pixels(call, {EXTENT}, format, type);", PAUSE),
    Rule(f"glGet(Compressed)?{TEXTURE}Image", PLAIN, PAUSE),
    Rule("glGet(Named)?BufferSubData", "timed_call_end_on_buffer(call, size);", PAUSE),

    Rule("glFinish", PLAIN, PAUSE),
    Rule("glClientWaitSync", "gl_fence_awaited(call, sync);"),
    Rule("glObjectPtrLabel", "gl_fence_labelled($0, $2, $1);"),
    Rule("glDeleteSync", before="gl_fence_deleted(sync);"),
    Rule("glFlush|glMap(Named)?Buffer(Range)?|glGetQueryObjectu?i(64)?v", PLAIN),
]
GL_SUFFIXES = "(ARB|EXT|KHR|OES)?"

# Debian packages no registry of EGL. These pass only handles, and a context that they create shares the objects of $N.
HANDLES = {
    "glXCreateContext": (4, "gl_context_created(result, $2);"),
    "glXCreateNewContext": (5, "gl_context_created(result, $3);"),
    "glXCreateContextAttribsARB": (5, "gl_context_created(result, $2);"),
    "eglCreateContext": (4, "gl_context_created(result, $2);"),
    "glXMakeCurrent": (3, 'gl_context_made_current((uint32_t)result, $2, "glXGetProcAddressARB");'),
    "glXMakeContextCurrent": (4, 'gl_context_made_current((uint32_t)result, $3, "glXGetProcAddressARB");'),
    "eglMakeCurrent": (4, 'gl_context_made_current((uint32_t)result, $3, "eglGetProcAddress");'),
}

STAGES = "pCreateInfos[i].pStages, pCreateInfos[i].stageCount"
EACH_PIPELINE = ("struct pipelines made = {call, device, pPipelines, createInfoCount}; "
                 "for (uint32_t i = 0; i < createInfoCount; i++) vulkan_pipeline_created(&made, i, %s);")
TIMES = "below->timestamps"

# Those whose code has only TIMES to work on are wrapped only while GPU time is measured.
VULKAN_RULES = [
    Rule("vkCreateShaderModule",
         "vulkan_module_created(call, device, result ? VK_NULL_HANDLE : *pShaderModule, pCreateInfo);"),
    Rule("vkCreateGraphicsPipelines|vkCreateRayTracingPipelinesKHR", EACH_PIPELINE % STAGES),
    Rule("vkCreateComputePipelines", EACH_PIPELINE % "&pCreateInfos[i].stage, 1"),
    Rule("vkDestroy(ShaderModule|Pipeline|Fence)", before="named_objects_forget((uintptr_t)device, (uint64_t)$1);"),
    Rule("vkSetDebugUtilsObjectNameEXT", "vulkan_object_named(device, pNameInfo);"),
    Rule("vkAllocateMemory", "timed_call_end_on_buffer(call, (int64_t)pAllocateInfo->allocationSize);"),
    Rule("vkWaitForFences",
         "timed_call_end_on_fence(call, (uintptr_t)device, fenceCount == 1 ? (uint64_t)*pFences : 0);"),
    Rule(r"vkAcquireNextImage2?KHR|vkWaitSemaphores(KHR)?|vkWaitForPresentKHR|vkGetQueryPoolResults|vkFreeMemory|"
         r"vkCreateSwapchainKHR|vkCreateShadersEXT|vkCopy(MemoryToImage|ImageToMemory)(EXT)?", PLAIN),
    Rule("vk(Queue|Device)WaitIdle", f"{PLAIN} vulkan_timestamps_collect({TIMES});"),
    Rule("vkQueueSubmit", PLAIN, f"vulkan_timestamps_submit({TIMES}, queue, pSubmits, submitCount);"),
    Rule("vkQueueSubmit2(KHR)?", PLAIN, f"vulkan_timestamps_submit2({TIMES}, queue, pSubmits, submitCount);"),

    Rule("vkCreateCommandPool", f"if (!result) vulkan_timestamps_add_pool({TIMES}, *pCommandPool, pCreateInfo);"),
    Rule("vkDestroyCommandPool", before=f"vulkan_timestamps_remove_pool({TIMES}, commandPool);"),
    Rule("vkAllocateCommandBuffers", f"if (!result) vulkan_timestamps_add({TIMES}, pCommandBuffers, pAllocateInfo);"),
    Rule("vkFreeCommandBuffers", before=f"vulkan_timestamps_remove({TIMES}, pCommandBuffers, commandBufferCount);"),
    Rule("vkBeginCommandBuffer", f"if (!result) vulkan_timestamps_begin({TIMES}, $0);"),
    Rule("vkEndCommandBuffer", before=f"vulkan_timestamps_end({TIMES}, $0);"),
    Rule("vkCmdBeginDebugUtilsLabelEXT", before=f"vulkan_timestamps_push_label({TIMES}, $0, pLabelInfo->pLabelName);"),
    Rule("vkCmdEndDebugUtilsLabelEXT", f"vulkan_timestamps_pop_label({TIMES}, $0);"),
    Rule("vkCreateRenderPass", before=f"vulkan_timestamps_note_pass({TIMES}, pCreateInfo);"),
    Rule("vkCreateRenderPass2(KHR)?", before=f"vulkan_timestamps_note_pass2({TIMES}, pCreateInfo);"),
    Rule("vkCmdBeginRenderPass|vkCmdNextSubpass", f"vulkan_timestamps_enter_subpass({TIMES}, $0, contents);"),
    Rule("vkCmd(BeginRenderPass|NextSubpass)2(KHR)?",
         f"vulkan_timestamps_enter_subpass({TIMES}, $0, pSubpassBeginInfo->contents);"),
    Rule("vkCmdBeginRendering(KHR)?", f"vulkan_timestamps_enter_rendering({TIMES}, $0, pRenderingInfo);"),
    Rule("vkCmdEndRender(Pass|ing)2?(KHR|EXT)?", f"vulkan_timestamps_leave_pass({TIMES}, $0);"),
]

SLOTS = 4  # of each OpenGL call; gl_wrappers.h checks it


def text_of(element: ElementTree.Element) -> str:
    return "".join(element.itertext())


def is_of_sibling_api(element: ElementTree.Element) -> bool:
    return element.get("api") == "vulkansc"


def read_commands(registry: ElementTree.Element, rules: list[Rule], suffixes: str) -> list[Command]:
    elements = [element for element in registry.findall("commands/command") if not is_of_sibling_api(element)]
    by_name = {element.findtext("proto/name", ""): element for element in elements}
    commands = []
    for element in elements:
        name = element.get("name", "") or element.findtext("proto/name", "")
        rule = next((rule for rule in rules if re.fullmatch(f"({rule.names}){suffixes}", name)), None)
        if not rule:
            continue
        element = by_name[element.get("alias", name)]
        prototype = element.findall("proto")[0]
        parameters = [parameter for parameter in element.findall("param") if not is_of_sibling_api(parameter)]
        commands.append(Command(name, text_of(prototype).removesuffix(prototype.findtext("name", "")).strip(),
                                ", ".join(map(text_of, parameters)) or "void",
                                [parameter.findtext("name", "") for parameter in parameters], rule))
    return commands


def fill_in(code: str, arguments: list[str]) -> str:
    def choose(match: re.Match[str]) -> str:
        choices = match[1].split("|")
        return next((choice for choice in choices if choice in arguments), choices[-1])

    return re.sub(r"\$\{(.*?)\}", choose, re.sub(r"\$(\d)", lambda match: arguments[int(match[1])], code))


def is_timed(command: Command) -> bool:
    return re.search(r"\bcall\b", command.rule.after) is not None


def wrapper(command: Command, first: str, real: str) -> str:
    """Stack samples recognise a wrapper by its name, so it is never inlined."""
    has_result = command.result != "void"
    lines = [first, command.rule.before,
             f'struct timed_call call = timed_call_begin("{command.name}");' * is_timed(command),
             f"{command.result} result = " * has_result + f"{real}({', '.join(command.arguments)});",
             command.rule.after, "return result;" * has_result]
    body = "".join(f"    {fill_in(line, command.arguments)}\n" for line in lines if line)
    return f"__attribute__((noinline)) static {command.result} {command.name}({command.parameters})\n{{\n{body}}}\n"


def gl_types(registry: ElementTree.Element) -> list[str]:
    """Without Khronos's header of basic types, which only renames those of C."""
    types = [text_of(element) for element in registry.findall("types/type") if element.get("name") != "khrplatform"]
    return [text.replace("khronos_float_t", "float").replace("khronos_", "") for text in types]


def gl_source(registry: ElementTree.Element) -> list[str]:
    commands = read_commands(registry, GL_RULES, GL_SUFFIXES)
    for name, (count, after) in HANDLES.items():
        arguments = [f"handle{number}" for number in range(count)]
        commands.append(Command(name, "uintptr_t", ", ".join(f"uintptr_t {argument}" for argument in arguments),
                                arguments, Rule(name, after, PAUSE * ("Current" in name))))
    commands.sort()
    lines = ['#include "target/graphics/library/gl_wrappers.h"', *gl_types(registry),
             f'_Static_assert(GL_SLOTS == {SLOTS}, "each slot has an entry point");',
             f"const unsigned gl_call_count = {len(commands)};", f"struct slot gl_slots[{len(commands)}][GL_SLOTS];",
             "const char gl_call_names[][GL_NAME_BYTES] = {", *(f'"{command.name}",' for command in commands), "};"]
    entries = []
    for number, command in enumerate(commands):
        lines.append(wrapper(command, f"__typeof__(&{command.name}) real = gl_handed_function;", "real"))
        for slot in range(SLOTS):
            entry = f"enter_{command.name}_{slot}"
            lines.append(f"static {command.result} {entry}({command.parameters}) {{ "
                         f"gl_handed_function = gl_slots[{number}][{slot}].function; "
                         f"{'return ' * (command.result != 'void')}{command.name}({', '.join(command.arguments)}); }}")
            entries.append(f"case {number * SLOTS + slot}: return (void *){entry};")
    return [*lines, "void *gl_entry_point(unsigned call, unsigned slot) {", "switch (call * GL_SLOTS + slot) {",
            *entries, "default: return 0;", "}}"]


def vulkan_source(registry: ElementTree.Element) -> list[str]:
    commands = read_commands(registry, VULKAN_RULES, "")
    lines = ['#include "target/graphics/library/vulkan_wrappers.h"', "#include <string.h>",
             f'_Static_assert({len(commands)} <= MAX_WRAPPED_CALLS, "each has a place in struct dispatch");']
    finds, offers = [], []
    for number, command in enumerate(commands):
        lines.append(wrapper(command, f"const struct dispatch *below = dispatch_of({command.arguments[0]});",
                             f"((PFN_{command.name})below->wrapped[{number}])"))
        is_for_gpu_time = not is_timed(command) and TIMES in command.rule.before + command.rule.after
        finds.append(f'below->wrapped[{number}] = find(context, "{command.name}");')
        offers.append(f'if ({"measures_gpu_time && " * is_for_gpu_time}!strcmp(name, "{command.name}")) '
                      f"return (PFN_vkVoidFunction){command.name};")
    return [*lines,
            "void vulkan_find_wrapped(struct dispatch *below, vulkan_finder *find, void *context) {", *finds, "}",
            "PFN_vkVoidFunction vulkan_wrapper(const char *name, bool measures_gpu_time) {", *offers, "return 0;", "}"]


def main(api: str, output: str, registry: str = "") -> None:
    root = ElementTree.parse(registry).getroot() if registry else ElementTree.Element("registry")
    lines = {"gl": gl_source, "vulkan": vulkan_source}[api](root)
    Path(output).write_text("\n".join([f"/* Written by {Path(__file__).name}. */", *lines, ""]))


if __name__ == "__main__":
    main(*sys.argv[1:])
