/* Tells the recorder of each JVM that a program creates, and gives it the agent if that is wanted. A JVM
 * would announce JAVA_TOOL_OPTIONS on the program's standard error. */
#ifndef JUDDER_TARGET_PRELOAD_JAVA_VM_H
#define JUDDER_TARGET_PRELOAD_JAVA_VM_H

#define CREATE_JAVA_VM "JNI_CreateJavaVM"

/* What dlsym() should give in place of the real function. */
void *java_vm_wrapper(void *create);

#endif
