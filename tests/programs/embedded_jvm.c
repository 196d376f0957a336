/* Starts a JVM that it is linked to, and runs a scenario of Scenarios.java: `embedded_jvm OPTION SCENARIO`.
 */
#include <jni.h>

int main(int argc, char **argv)
{
    JavaVM *vm;
    JNIEnv *jni;
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, 1, &(JavaVMOption){argv[1], NULL}, JNI_FALSE};
    if (argc != 3 || JNI_CreateJavaVM(&vm, (void **)&jni, &arguments))
        return 1;
    jclass scenarios = (*jni)->FindClass(jni, "planted/Scenarios");
    (*jni)->CallStaticVoidMethod(jni, scenarios, (*jni)->GetStaticMethodID(jni, scenarios, argv[2], "()V"));
    return (*vm)->DestroyJavaVM(vm);
}
