defmodule Rookery.Node do
  @moduledoc """
  Runs a Rookery program as a hidden node, under a supervisor. This module needs no other, and so
  can be copied. Most projects are better served by `use Rookery`, which needs no distribution.

      children = [{Rookery.Node, executable: "priv/kv_node", node: :kv@localhost}]

  The program gets the node's name as its first argument, and prints the line `ready` once
  `rk_node_start` has returned. Its other output goes to `Logger`. This VM must be a node itself.

  This process ends when the program does, or when the connection to it is lost. The program ends
  when this process does, and also when this VM is killed. After a fourth crash within six seconds
  this process waits before it ends, so that one program stays under a supervisor's default limit
  on restarts.

  ## Options

    * `:executable` - the program's path, or its name on the `PATH`. Required.
    * `:node` - its name, as `:name@host`. Required.
    * `:args` - further arguments.
    * `:env` - further environment variables, as `{name, value}` strings.
    * `:start_timeout` - milliseconds for it to become ready. Default 30,000.
    * `:stop_timeout` - milliseconds for it to stop, after which it is killed. Default 10,000.
    * `:name` - a name for this process, as for `GenServer.start_link/3`.
  """

  use GenServer
  require Logger

  @type option ::
          {:executable, Path.t()}
          | {:node, node()}
          | {:args, [String.t()]}
          | {:env, [{String.t(), String.t()}]}
          | {:start_timeout, non_neg_integer()}
          | {:stop_timeout, non_neg_integer()}
          | {:name, GenServer.name()}

  @defaults [args: [], env: [], start_timeout: 30_000, stop_timeout: 10_000]
  @end_of_transmission <<4>>

  # A supervisor allows 3 restarts in 5 s by default, and counts in whole seconds.
  @max_restarts 3
  @restart_period 6_100

  @doc "The child's id is `{Rookery.Node, node}`, so one supervisor can have several."
  @spec child_spec([option()]) :: Supervisor.child_spec()
  def child_spec(options) do
    options = validate(options)

    %{
      id: {__MODULE__, options[:node]},
      start: {__MODULE__, :start_link, [options]},
      shutdown: options[:stop_timeout] + 5_000
    }
  end

  @doc "Starts the program, and returns once it is connected."
  @spec start_link([option()]) :: GenServer.on_start()
  def start_link(options) do
    options = validate(options)
    GenServer.start_link(__MODULE__, Map.new(options), Keyword.take(options, [:name]))
  end

  @doc "The program's process id in the operating system."
  @spec os_pid(GenServer.server()) :: pos_integer()
  def os_pid(server), do: GenServer.call(server, :os_pid)

  @impl true
  def init(options) do
    Process.flag(:trap_exit, true)
    path = System.find_executable(options.executable) || Path.expand(options.executable)

    case {Node.alive?(), File.regular?(path)} do
      {false, _} -> {:stop, :not_distributed}
      {_, false} -> {:stop, {:no_executable, path}}
      _ -> path |> launch(options) |> await_ready(now() + options.start_timeout)
    end
  end

  @impl true
  def handle_call(:os_pid, _from, state), do: {:reply, state.os_pid, state}

  @impl true
  def handle_info({port, {:data, {_, line}}}, %{port: port} = state),
    do: {:noreply, log(state, line)}

  def handle_info({port, {:exit_status, status}}, %{port: port} = state),
    do: {:stop, {:exit_status, status}, %{state | port: nil}}

  def handle_info({:EXIT, port, reason}, %{port: port} = state), do: {:stop, reason, state}
  def handle_info({:nodedown, node}, %{node: node} = state), do: {:stop, :nodedown, state}
  def handle_info(_other, state), do: {:noreply, state}

  @impl true
  def terminate(reason, state) do
    if state.port, do: stop_program(state)
    if reason == :nodedown or match?({:exit_status, _}, reason), do: pace(state.node)
  end

  # The times of the last crashes must outlast this process. They count for one supervisor.
  defp pace(node) do
    [supervisor | _] = Process.get(:"$ancestors")

    earlier =
      case :persistent_term.get({__MODULE__, node}, nil) do
        {^supervisor, times} -> times
        _ -> []
      end

    if length(earlier) == @max_restarts do
      receive do
        {:EXIT, _supervisor, :shutdown} -> :ok
      after
        max(List.last(earlier) + @restart_period - now(), 0) -> :ok
      end
    end

    times = Enum.take([now() | earlier], @max_restarts)
    :persistent_term.put({__MODULE__, node}, {supervisor, times})
  end

  defp validate(options) do
    Enum.each([:executable, :node], &Keyword.fetch!(options, &1))
    Keyword.validate!(options, [:executable, :node, :name | @defaults])
  end

  # The cookie travels in the environment, since any user can read a command line.
  defp launch(path, options) do
    ours = [
      {"ROOKERY_COOKIE", :erlang.get_cookie(options.node)},
      {"ROOKERY_TICKTIME", tick_time()},
      {"ROOKERY_STOP_ON_EOF", 1}
    ]

    env = for {name, value} <- Map.new(ours ++ options.env), do: {~c"#{name}", ~c"#{value}"}
    args = [Atom.to_string(options.node) | options.args]
    settings = [:binary, :exit_status, :stderr_to_stdout, line: 4096, args: args, env: env]
    port = Port.open({:spawn_executable, path}, settings)
    os_pid = with {:os_pid, pid} <- Port.info(port, :os_pid), do: pid

    Map.merge(Map.take(options, [:node, :stop_timeout]), %{
      port: port,
      os_pid: os_pid,
      level: :info
    })
  end

  defp tick_time do
    with {:ongoing_change_to, seconds} <- :net_kernel.get_net_ticktime(), do: seconds
  end

  defp await_ready(state, deadline) do
    case await(state, deadline) do
      :ready -> connect(state)
      :timeout -> give_up(state, :start_timeout)
      {:exit_status, _} = reason -> {:stop, reason}
    end
  end

  defp connect(state) do
    if :net_kernel.hidden_connect_node(state.node) == true do
      Node.monitor(state.node, true)
      {:ok, state}
    else
      give_up(state, :cannot_connect)
    end
  end

  defp give_up(state, reason) do
    stop_program(state)
    {:stop, reason}
  end

  # Waiting for the end means that a restart finds the node's name free.
  defp stop_program(state) do
    send(state.port, {self(), {:command, @end_of_transmission}})

    with :timeout <- await_exit(state, now() + state.stop_timeout) do
      _ = :os.cmd(~c"kill -KILL #{state.os_pid}")
      await_exit(state, now() + 2_000)
    end

    :ok
  end

  defp await_exit(state, deadline) do
    with :ready <- await(state, deadline), do: await_exit(state, deadline)
  end

  defp await(%{port: port} = state, deadline) do
    receive do
      {^port, {:data, {:eol, "ready"}}} ->
        :ready

      {^port, {:data, {_, line}}} ->
        state = log(state, line)
        if now() < deadline, do: await(state, deadline), else: :timeout

      {^port, {:exit_status, status}} ->
        {:exit_status, status}

      {:EXIT, ^port, _broken_pipe} ->
        {:exit_status, :unknown}
    after
      max(deadline - now(), 0) -> :timeout
    end
  end

  defp log(state, line) do
    level = level_of(line, state.level)
    Logger.log(level, "#{state.node}: #{if String.valid?(line), do: line, else: inspect(line)}")
    %{state | level: level}
  end

  # An entry of Rookery's log is a line that gives its level, and then indented lines.
  defp level_of(" " <> _, level), do: level

  defp level_of(line, _level) do
    case Regex.run(~r/^(?:\S+Z )?rookery: (fatal|error|warning): /, line) do
      [_, "warning"] -> :warning
      [_, _] -> :error
      nil -> :info
    end
  end

  defp now, do: System.monotonic_time(:millisecond)
end
