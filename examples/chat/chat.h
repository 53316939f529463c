/* chat.h: the servers of the chat, and the messages between them.
 *
 * The argument of `door` and `archive` is `#{host => Text, port => N, database => Text}`.
 */
#ifndef CHAT_H
#define CHAT_H

#include <rookery.h>

/* Listens, and starts a client under the supervisor named `clients` for each connection. */
extern const rk_server door;

/* Serves the socket that is its argument. It writes out each `{line, Line}` that it is sent. */
extern const rk_server client;

/* Keeps the history, and so fixes the order of each topic. Its calls:
 *
 *     {publish, Topic, Nick, Text}   ok, once it is stored and the group Topic has been sent it
 *     {history, Topic, Count}        {ok, Lines}, oldest first
 *     drain                          ok; from now on nothing is published
 *
 * The first two may also be answered with `{error, Text}`. */
extern const rk_server archive;

#define LONGEST_LINE 4096

#endif
