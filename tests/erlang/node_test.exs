# Rookery.Node, with the examples kv_node and contained. test_elixir.sh runs it.
ExUnit.start(capture_log: true, timeout: 120_000, assert_receive_timeout: 60_000)

defmodule Rookery.NodeTest do
  use ExUnit.Case

  defp example(name), do: Path.join([System.fetch_env!("BUILD_DIR"), "examples", name])
  defp kv(node, more \\ []), do: [executable: example("kv_node"), node: node] ++ more
  defp running?(os_pid), do: match?({:ok, _}, File.read_link("/proc/#{os_pid}/exe"))

  defp until(test) do
    unless test.() do
      Process.sleep(5)
      until(test)
    end
  end

  test "a supervisor starts the node, restarts it and stops it" do
    child = {Rookery.Node, kv(:kv@localhost, name: :keeper)}
    {:ok, supervisor} = Supervisor.start_link([child], strategy: :one_for_one)
    store = {:kv, :kv@localhost}
    value = %URI{host: "é", port: nil}
    assert GenServer.call(store, {:put, nil, value}) == :ok
    assert GenServer.call(store, {:get, nil}) == {:ok, value}
    assert :sys.get_state(store) == %{nil => value}

    first = Process.whereis(:keeper)
    :os.cmd(~c"kill -KILL #{Rookery.Node.os_pid(first)}")
    until(fn -> Process.whereis(:keeper) not in [nil, first] end)
    os_pid = Rookery.Node.os_pid(:keeper)
    assert GenServer.call(store, {:get, nil}) == :error

    ref = Process.monitor(store)
    assert GenServer.call(store, {:echo, 1}) == 1
    Supervisor.stop(supervisor)
    assert_receive {:DOWN, ^ref, _, _, :shutdown}
    refute running?(os_pid)
  end

  test "the node ends when its input closes, as it does when this VM dies" do
    Process.flag(:trap_exit, true)
    {:ok, keeper} = Rookery.Node.start_link(kv(:orphan@localhost))
    os_pid = Rookery.Node.os_pid(keeper)
    assert running?(os_pid)
    Process.exit(keeper, :kill)
    until(fn -> not running?(os_pid) end)
  end

  test "crashes are logged as errors, and stay under a supervisor's default limit" do
    child = {Rookery.Node, kv(:crashing@localhost, name: :keeper)}
    {:ok, supervisor} = Supervisor.start_link([child], strategy: :one_for_one)

    for _ <- 1..4 do
      keeper = Process.whereis(:keeper)
      :os.cmd(~c"kill -KILL #{Rookery.Node.os_pid(keeper)}")
      until(fn -> Process.whereis(:keeper) not in [nil, keeper] end)
    end

    log =
      ExUnit.CaptureLog.capture_log([level: :error], fn ->
        Rookery.Node.os_pid(:keeper)
        catch_exit(GenServer.call({:kv, :crashing@localhost}, {:crash, :on_purpose}))
        Supervisor.stop(supervisor)
      end)

    assert log =~ ~r/\[error\] crashing@localhost: .*on_purpose/
  end

  test "a frozen node is killed" do
    {:ok, keeper} = Rookery.Node.start_link(kv(:frozen@localhost, stop_timeout: 50))
    os_pid = Rookery.Node.os_pid(keeper)
    :os.cmd(~c"kill -STOP #{os_pid}")
    GenServer.stop(keeper)
    until(fn -> not running?(os_pid) end)
  end

  test "a failed start says why" do
    Process.flag(:trap_exit, true)
    start = &Rookery.Node.start_link/1
    assert {:error, {:no_executable, _}} = start.(executable: "no/such", node: :a@localhost)
    assert start.(kv(:a@localhost, args: ["--bad"])) == {:error, {:exit_status, 2}}
    assert start.(kv(:a@localhost, env: [{"ROOKERY_COOKIE", "x"}])) == {:error, :cannot_connect}
    assert_raise KeyError, fn -> start.(node: :a@localhost) end
  end

  test "a crash in a worker fails one call" do
    start_supervised!({Rookery.Node, executable: example("contained"), node: :native@localhost})
    checksum = &:erpc.call(:native@localhost, :native, :checksum, [&1])

    results =
      ["hello", "", "hello", "", "", "hello"] |> Task.async_stream(checksum, timeout: :infinity)

    {good, bad} = {{:ok, {:ok, 532}}, {:ok, {:error, :crashed}}}
    assert Enum.to_list(results) == [good, bad, good, bad, bad, good]
  end
end
