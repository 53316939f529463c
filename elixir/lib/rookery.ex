defmodule Rookery do
  @moduledoc """
  Runs a module's native code in an OS process of its own, where a crash or a hang cannot harm the
  VM. The code is a NIF library, unchanged, or a Rookery program.

      defmodule MyApp.Native do
        use Rookery, nif: true

        def add(_a, _b), do: :erlang.nif_error(:not_loaded)
      end

  `mix compile` builds `c_src/` into `priv/`. The module then has each function of the NIF library,
  and each that `:functions` names or whose body is `:erlang.nif_error/1`. These call the program,
  which starts at the first call. To start it sooner, put the module in a supervision tree, or call
  its `start_link/1`; no call starts it after that. A call that the program cannot answer raises
  `Rookery.Error`.

  ## What to build and call

  A path is absolute, or inside the application's folder, or `{app, path}`.

    * `:nif` - `true` to build the sources as a NIF library, or the path of one that is built.
    * `:executable` - the path of a Rookery program that is built. Without this or `:nif`, the
      sources are such a program.
    * `:sources` - wildcards. Default: the C and C++ files under `c_src/`.
    * `:cflags`, `:ldflags` - lists of further flags.
    * `:with` - `:openssl` for TLS, and `:zlib` for compressed terms.
    * `:module` - the module that the program exports. Default: the NIF library's, or this one.
    * `:functions` - further functions to define, as `[name: arity]`.

  ## How to run it

  `config :my_app, MyApp.Native, ...` overrides these, and `{MyApp.Native, options}` in a
  supervision tree overrides that.

    * `:timeout` - milliseconds for a call, or `:infinity`. Default 5,000.
    * `:on_timeout` - `:abandon` leaves the call running; `:restart` kills its program.
    * `:pool_size` - how many programs. Default 1.
    * `:load_info` - the term for a NIF library's `load`. Default 0.
    * `:args`, `:env` - further arguments, and environment variables as `{name, value}`.
    * `:max_backoff` - the longest pause before a restart, in milliseconds. Default 2,000.
    * `:on_start` - `{module, function, args}`, run after every start, before any other call.
    * `:start_timeout` - milliseconds, or `:infinity`. Default 30,000.
    * `:stop_timeout` - milliseconds. Default 10,000.
    * `:node` - makes the program a hidden node of this name, which other nodes can reach.
  """

  @doc false
  defmacro __using__(options) do
    quote bind_quoted: [options: options] do
      @rookery Rookery.Definition.prepare(__ENV__, options)
      @before_compile Rookery.Definition
    end
  end

  @doc """
  Calls `function` in the program of `module`, which has `use Rookery`.

  The options are `:timeout`, and `:module` for a function of another of the program's modules.
  """
  @spec call(module(), atom(), list(), timeout: timeout(), module: module()) :: term()
  def call(module, function, args, options \\ []) do
    {exported, timeout} = call_options(module, options)
    dispatch(module, exported, function, args, timeout)
  end

  @doc """
  As `call/4`, but raises nothing. Returns `{:ok, value}`; `{:raise, kind, reason, stacktrace}` if
  the function raised; or `{:error, reason}`, with a reason of `Rookery.Error`.
  """
  @spec try_call(module(), atom(), list(), timeout: timeout(), module: module()) ::
          :rookery.outcome()
  def try_call(module, function, args, options \\ []) do
    {exported, timeout} = call_options(module, options)
    outcome(module, exported, function, args, timeout)
  end

  defp call_options(module, options) do
    options = Keyword.validate!(options, timeout: :default, module: module.__rookery__(:module))
    {options[:module], options[:timeout]}
  end

  defp outcome(module, exported, function, args, timeout) do
    with :none <- :rookery_pool.call(module, exported, function, args, timeout) do
      Rookery.Application.ensure_started(module)
      :rookery.try_call(module, exported, function, args, timeout)
    end
  end

  @doc false
  @spec dispatch(module(), module(), atom(), list(), timeout() | :default) :: term()
  def dispatch(module, exported, function, args, timeout) do
    case outcome(module, exported, function, args, timeout) do
      {:ok, value} ->
        value

      {:raise, class, reason, stack} ->
        {:current_stacktrace, [_, _ | callers]} = Process.info(self(), :current_stacktrace)
        :erlang.raise(class, reason, stack ++ callers)

      {:error, reason} ->
        raise Rookery.Error, reason: reason, call: {module, function, length(args)}
    end
  end

  @doc """
  A pid that stands for a process of the program, given by its pid or registered name.

  Use it with `GenServer`, `send/2`, monitors and links. The two processes end together.
  """
  @spec proxy(module(), pid() | atom()) :: pid()
  def proxy(module, process), do: once_started(module, fn -> :rookery.proxy(module, process) end)

  @doc "Kills the module's programs and starts new ones. The calls under way fail."
  @spec restart(module()) :: :ok
  def restart(module), do: once_started(module, fn -> :rookery.restart(module) end)

  @doc "The process ids of the module's programs in the operating system, once all are ready."
  @spec os_pids(module()) :: [pos_integer()]
  def os_pids(module), do: once_started(module, fn -> :rookery.os_pids(module) end)

  defp once_started(module, fun) do
    if :rookery_pool.keepers(module) == [], do: Rookery.Application.ensure_started(module)
    fun.()
  catch
    :error, {:rookery, reason} -> raise Rookery.Error, reason: reason
  end
end
