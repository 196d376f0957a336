/* A host that calls Python, which calls the host back. It runs until its input ends. */
#include <Python.h>
#include <poll.h>

static volatile long sink;

__attribute__((noinline)) void host_work(void)
{
    for (long step = 0; step < 2000000; step++)
        sink += step;
}

static PyObject *call_host(PyObject *self, PyObject *nothing)
{
    (void)self;
    (void)nothing;
    host_work();
    Py_RETURN_NONE;
}

__attribute__((noinline)) int host_tick(void)
{
    return PyRun_SimpleString("on_tick()") + (int)(sink & 0);
}

int main(void)
{
    static PyMethodDef methods[] = {{"call_host", call_host, METH_NOARGS, NULL}, {0}};
    Py_Initialize();
    PyModule_AddFunctions(PyImport_AddModule("__main__"), methods);
    int rc = PyRun_SimpleString("def on_tick(): call_host()");
    while (!rc && !poll(&(struct pollfd){.events = POLLIN}, 1, 0))
        rc = host_tick();
    return rc;
}
