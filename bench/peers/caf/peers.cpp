// peers.cpp: the workloads of ../README.md as event-based actors in CAF 0.17.
#include <caf/all.hpp>

#include <array>
#include <atomic>
#include <future>
#include <numeric>
#include <thread>
#include <vector>

#include "../report.h"

using namespace caf;
using self_ptr = event_based_actor *;

// The actor that finishes a workload hands its checksum to the main thread.
static std::promise<long> done;
static long await_done() {
    return done.get_future().get();
}

static outcome ring(actor_system &sys) {
    constexpr long size = 503, hops = 5'000'000;
    auto relay = [](self_ptr self, long id, const actor &next) -> behavior {
        return {[=](long n) { n == 0 ? done.set_value(id) : self->send(next, n - 1); }};
    };
    auto first = sys.spawn([=](self_ptr self) -> behavior {
        return {[=](const actor &next) { self->become(relay(self, 1, next)); }};
    });
    auto next = first;
    for (long id = size; id > 1; id--)
        next = sys.spawn(relay, id, next);
    anon_send(first, next);
    double start = now_ns();
    anon_send(first, hops);
    long last = await_done();
    return {(now_ns() - start) / hops, "ns/hop", last, hops % size + 1};
}

static outcome pingpong(actor_system &sys) {
    constexpr long n = 2'000'000;
    auto peer = sys.spawn([]() -> behavior {
        return {[](ping_atom, long i) { return make_message(pong_atom::value, i); }};
    });
    double start = now_ns();
    sys.spawn([=](stateful_actor<long> *self) -> behavior {
        self->state = 0;
        self->send(peer, ping_atom::value, n);
        return {[=](pong_atom, long i) {
            self->state += i;
            i == 1 ? done.set_value(self->state) : self->send(peer, ping_atom::value, i - 1);
        }};
    });
    long sum = await_done();
    return {(now_ns() - start) / n, "ns/roundtrip", sum, triangle(n)};
}

static void call_next(self_ptr self, const actor &server, long i) {
    self->request(server, infinite, add_atom::value, i).then([=](long total) {
        i == 1 ? done.set_value(total) : call_next(self, server, i - 1);
    });
}

static outcome call(actor_system &sys) {
    constexpr long n = 1'000'000;
    auto server = sys.spawn([](stateful_actor<long> *self) -> behavior {
        self->state = 0;
        return {[=](add_atom, long i) { return self->state += i; }};
    });
    double start = now_ns();
    sys.spawn([=](self_ptr self) { call_next(self, server, n); });
    long sum = await_done();
    return {(now_ns() - start) / n, "ns/call", sum, triangle(n)};
}

constexpr long senders = 64;
struct tally {
    std::array<long, senders> seen{};
    long count = 0, sum = 0;
};

static outcome fanin(actor_system &sys, long each, long length) {
    long total = senders * each;
    std::vector<long> payload(length);
    std::iota(payload.begin(), payload.end(), 1);
    auto sink = sys.spawn([=](stateful_actor<tally> *self) -> behavior {
        auto take = [=](long i, long seq, long extra) {
            auto &t = self->state;
            require(++t.seen[i] == seq, "out of order");
            t.sum += seq + extra;
            if (++t.count == total)
                done.set_value(t.sum);
        };
        return {[=](long i, long seq) { take(i, seq, 0); },
                [=](long i, long seq, const std::vector<long> &xs) {
                    take(i, seq, std::accumulate(xs.begin(), xs.end(), 0L));
                }};
    });
    // A handler is never preempted, so senders give way every 500 messages.
    std::vector<actor> sources;
    for (long i = 0; i < senders; i++)
        sources.push_back(sys.spawn([=](self_ptr self) -> behavior {
            return {[=](long from) {
                for (long seq = from; seq < from + 500; seq++)
                    length ? self->send(sink, i, seq, payload) : self->send(sink, i, seq);
                if (from + 500 <= each)
                    self->send(self, from + 500);
            }};
        }));
    double start = now_ns();
    for (auto &source : sources)
        anon_send(source, 1L);
    long sum = await_done();
    return {(now_ns() - start) / total, "ns/msg", sum,
            senders * triangle(each) + total * triangle(length)};
}

struct partial {
    long sum = 0, left = 10;
};

static behavior branch(stateful_actor<partial> *self, const actor &parent, long first, long size) {
    if (size == 1) {
        self->send(parent, first);
        return {};
    }
    for (long i = 0; i < 10; i++)
        self->spawn(branch, actor_cast<actor>(self), first + i * size / 10, size / 10);
    return {[=](long x) {
        self->state.sum += x;
        if (--self->state.left == 0) {
            self->send(parent, self->state.sum);
            self->quit();
        }
    }};
}

static outcome skynet(actor_system &sys) {
    constexpr long leaves = 1'000'000;
    auto root = sys.spawn([]() -> behavior { return {[](long sum) { done.set_value(sum); }}; });
    double start = now_ns();
    sys.spawn(branch, root, 0L, leaves);
    long sum = await_done();
    return {(now_ns() - start) / 1'111'111, "ns/process", sum, triangle(leaves - 1)};
}

static outcome spawn_serial(actor_system &sys) {
    static constexpr long n = 1'000'000;
    auto child = [](self_ptr self, const actor &parent, long i) { self->send(parent, i); };
    double start = now_ns();
    sys.spawn([=](stateful_actor<long> *self) -> behavior {
        self->state = 0;
        self->spawn(child, actor_cast<actor>(self), n);
        return {[=](long i) {
            self->state += i;
            if (i == 1)
                done.set_value(self->state);
            else
                self->spawn(child, actor_cast<actor>(self), i - 1);
        }};
    });
    long sum = await_done();
    return {(now_ns() - start) / n, "ns/process", sum, triangle(n)};
}

static outcome idle(actor_system &sys) {
    constexpr long n = 1'000'000;
    static std::atomic<long> started;
    static std::vector<actor> handles(n); // an actor without a handle would end
    long before = status_kb("VmRSS");
    for (auto &handle : handles)
        handle = sys.spawn([]() -> behavior {
            if (++started == n)
                done.set_value(started);
            return {[](long) {}};
        });
    long count = await_done();
    return {(status_kb("VmRSS") - before) * 1024.0 / n, "bytes/process", count, n};
}

int main(int argc, char **argv) {
    require(argc == 3, "usage: peers WORKLOAD THREADS");
    std::string name = argv[1];
    int threads = std::stoi(argv[2]);
    actor_system_config config;
    config.set("scheduler.max-threads", threads);
    actor_system sys{config};
    require(sys.scheduler().num_workers() == size_t(threads), "thread count not applied");
    outcome r = name == "ring"           ? ring(sys)
                : name == "pingpong"     ? pingpong(sys)
                : name == "call"         ? call(sys)
                : name == "fanin"        ? fanin(sys, 62'500, 0)
                : name == "fanin_1k"     ? fanin(sys, 4'000, 100)
                : name == "spawn"        ? skynet(sys)
                : name == "spawn_serial" ? spawn_serial(sys)
                : name == "idle"         ? idle(sys)
                                         : outcome{};
    require(r.unit != nullptr, "unknown workload");
    auto version = std::to_string(CAF_MAJOR_VERSION) + "." + std::to_string(CAF_MINOR_VERSION) +
                   "." + std::to_string(CAF_PATCH_VERSION);
    report("caf", version.c_str(), argv[1], threads, r);
    _Exit(0); // the system's destructor would wait for the remaining actors
}
