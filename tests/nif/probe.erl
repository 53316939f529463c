%% The module of the NIF library in library/, for running that inside the VM.
-module(probe).

-export([load/1, run/2, run_on_cpu/2, run_on_io/2, loaded_with/0]).

-spec load(string()) -> ok | {error, term()}.
load(Path) -> erlang:load_nif(filename:rootname(Path), 0).

-spec run(atom(), term()) -> term().
run(_, _) -> erlang:nif_error(not_loaded).

-spec run_on_cpu(atom(), term()) -> term().
run_on_cpu(_, _) -> erlang:nif_error(not_loaded).

-spec run_on_io(atom(), term()) -> term().
run_on_io(_, _) -> erlang:nif_error(not_loaded).

-spec loaded_with() -> term().
loaded_with() -> erlang:nif_error(not_loaded).
