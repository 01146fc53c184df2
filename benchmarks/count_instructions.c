/* A plugin for qemu that prints how many instructions a program executed, on all its threads. */

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Debian's qemu 7.2 comes without its header. These are from version 1 of the interface. */
int qemu_plugin_version = 1;
size_t qemu_plugin_tb_n_insns(const void *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*call)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*call)(uint64_t, void *), void *data);

static atomic_size_t executed;

static void on_run(unsigned thread, void *count)
{
    atomic_fetch_add_explicit(&executed, (size_t)count, memory_order_relaxed);
}

static void on_translation(uint64_t id, void *block)
{
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_run, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void on_end(uint64_t id, void *data)
{
    fprintf(stderr, "%zu\n", atomic_load(&executed));
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_atexit_cb(id, on_end, NULL);
    return 0;
}
