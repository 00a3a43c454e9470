/* Messages for a person, on standard error. */
#pragma once

/* Prints "hedgefs: ", the message made inert by text_escape(), and a newline, in one write. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
