/* Why a stack's callers are missing: the functions of BINARY_CUT_OFF frames, as users read them. */
#pragma once

#define CUT_OFF_COPY_TOO_SHORT "stack larger than its copy"
#define CUT_OFF_TOO_DEEP "too many frames"
#define CUT_OFF_NO_RULES "code without unwind rules"
#define CUT_OFF_UNREADABLE "file could not be read"
#define CUT_OFF_UNKNOWN_CODE "code in no known mapping"
#define CUT_OFF_BAD_STACK "stack could not be followed"
#define CUT_OFF_32_BIT "32-bit process"
#define CUT_OFF_JAVA_CHANGED "Java method was gone when read"
#define CUT_OFF_JAVA_UNSURE "JVM frame could not be followed"
#define CUT_OFF_JAVA_ON_HEAP "virtual thread's callers are on the heap"
#define CUT_OFF_EXEC "process was starting a program"
