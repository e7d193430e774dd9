#include "inspect/unwind.h"

#include "sys/machine.h"
#include "sys/memory.h"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

/* clang-format off */
#define EACH_FUNCTION(DO)                                                                          \
    DO(dwfl_addrmodule) DO(dwfl_attach_state) DO(dwfl_begin) DO(dwfl_end) DO(dwfl_errmsg)          \
    DO(dwfl_frame_pc) DO(dwfl_getthread_frames) DO(dwfl_lineinfo) DO(dwfl_linux_proc_find_elf)     \
    DO(dwfl_linux_proc_report) DO(dwfl_module_addrname) DO(dwfl_module_getsrc)                     \
    DO(dwfl_module_info) DO(dwfl_report_end) DO(dwfl_thread_state_register_pc)                     \
    DO(dwfl_thread_state_registers) DO(elf_memory)
/* clang-format on */

static struct {
#define DECLARE(function) typeof(function) *(function);
    EACH_FUNCTION(DECLARE)
} libdw;

struct ramie_unwinder {
    Dwfl *session;
    const ramie_snapshot *snapshot;
    uintptr_t *frames;
    size_t depth;
};

static bool load(void)
{
    void *library = dlopen("libdw.so.1", RTLD_NOW);
#define FIND(function) &&(*(void **)&libdw.function = dlsym(library, #function))
    return library EACH_FUNCTION(FIND);
}

/* libdw would read the vDSO through ptrace, which a process cannot do to itself. */
static int find_elf(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                    char **file, Elf **elf)
{
    if (strncmp(name, "[vdso", strlen("[vdso")) != 0)
        return libdw.dwfl_linux_proc_find_elf(module, user, name, base, file, elf);
    Dwarf_Addr end;
    libdw.dwfl_module_info(module, NULL, NULL, &end, NULL, NULL, NULL, NULL);
    *elf = libdw.elf_memory((char *)base, end - base);
    return -1;
}

/* The standard search may go to the network. */
static int find_no_debuginfo(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)user, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)found;
    return -1;
}

/* The snapshot is the one thread that libdw knows. */
static pid_t next_thread(Dwfl *, void *unwinder, void **thread)
{
    pid_t id = *thread ? 0 : 1;
    *thread = unwinder;
    return id;
}

static bool read_word(Dwfl *, Dwarf_Addr address, Dwarf_Word *word, void *unwinder)
{
    const ramie_snapshot *snapshot = ((ramie_unwinder *)unwinder)->snapshot;
    uint64_t offset = address - snapshot->start;
    if (offset >= snapshot->size || snapshot->size - offset < sizeof *word)
        return false;
    memcpy(word, snapshot->stack + offset, sizeof *word);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *unwinder)
{
    const ramie_snapshot *snapshot = ((ramie_unwinder *)unwinder)->snapshot;
    bool set = libdw.dwfl_thread_state_registers(thread, 0, RAMIE_REGISTERS, snapshot->registers);
    libdw.dwfl_thread_state_register_pc(thread, snapshot->pc);
    return set;
}

ramie_unwinder *ramie_unwinder_new(const char **problem)
{
    static const Dwfl_Callbacks finders = {.find_elf = find_elf,
                                           .find_debuginfo = find_no_debuginfo};
    static const Dwfl_Thread_Callbacks readers = {.next_thread = next_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    *problem = "libdw.so.1 is not installed";
    if (!load())
        return NULL;
    *problem = "memory ran out";
    ramie_unwinder *unwinder = ramie_alloc_zeroed(sizeof *unwinder);
    if (!unwinder)
        return NULL;
    Dwfl *session = unwinder->session = libdw.dwfl_begin(&finders);
    if (session && !libdw.dwfl_linux_proc_report(session, getpid()) &&
        !libdw.dwfl_report_end(session, NULL, NULL) &&
        libdw.dwfl_attach_state(session, NULL, getpid(), &readers, unwinder))
        return unwinder;
    *problem = libdw.dwfl_errmsg(-1);
    ramie_unwinder_free(unwinder);
    return NULL;
}

void ramie_unwinder_free(ramie_unwinder *unwinder)
{
    if (unwinder)
        libdw.dwfl_end(unwinder->session);
    ramie_free(unwinder, sizeof *unwinder);
}

static int note_frame(Dwfl_Frame *frame, void *argument)
{
    ramie_unwinder *unwinder = argument;
    Dwarf_Addr pc;
    bool exact;
    if (!libdw.dwfl_frame_pc(frame, &pc, &exact) ||
        pc == (uintptr_t)ramie_stack_root + RAMIE_MACHINE_ROOT_RETURN)
        return DWARF_CB_ABORT;
    unwinder->frames[unwinder->depth++] = exact ? pc : pc - 1;
    return unwinder->depth < RAMIE_MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

size_t ramie_unwind(ramie_unwinder *unwinder, const ramie_snapshot *snapshot,
                    uintptr_t frames[RAMIE_MAX_FRAMES])
{
    *unwinder =
        (ramie_unwinder){.session = unwinder->session, .snapshot = snapshot, .frames = frames};
    libdw.dwfl_getthread_frames(unwinder->session, 1, note_frame, unwinder);
    return unwinder->depth;
}

void ramie_unwinder_print(ramie_unwinder *unwinder, FILE *out, uintptr_t frame)
{
    Dwfl_Module *module = libdw.dwfl_addrmodule(unwinder->session, frame);
    const char *function = module ? libdw.dwfl_module_addrname(module, frame) : NULL;
    fputs(function ? function : "?", out);
    Dwfl_Line *source = module ? libdw.dwfl_module_getsrc(module, frame) : NULL;
    int line;
    const char *file = source ? libdw.dwfl_lineinfo(source, NULL, &line, NULL, NULL, NULL) : NULL;
    if (file) {
        fprintf(out, " at %s:%d", file, line);
    } else if (module) {
        Dwarf_Addr start;
        file = libdw.dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL);
        fprintf(out, " in %s+%#zx", file, (size_t)(frame - start));
    }
}
