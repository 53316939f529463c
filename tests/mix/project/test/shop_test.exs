defmodule ShopTest do
  use ExUnit.Case
  import ExUnit.CaptureLog
  alias Shop.{Spare, Text, Till}

  defp until(test) do
    unless test.() do
      Process.sleep(5)
      until(test)
    end
  end

  test "a program's functions return, or raise" do
    assert {:ok, supervisor} = Text.start_link(start_timeout: :infinity)
    assert Text.size("hello") == 5
    assert Rookery.try_call(Text, :size, ["hi"]) == {:ok, 2}
    assert {:raise, :error, :undef, _} = Rookery.try_call(Text, :absent, [])
    assert {:error, {:exited, {:badarg, _}}} = Rookery.try_call(Text, :size, [:none])
    assert Rookery.call(Text, :size, ["hi"], timeout: :infinity) == 2

    assert_raise Rookery.Error,
                 ~r/^Shop.Text.size\/1 failed: its process ended with {:badarg/,
                 fn ->
                   Text.size(:none)
                 end

    Supervisor.stop(supervisor)
  end

  test "a NIF has its resources, its messages and its exceptions" do
    start_supervised!(Till)
    till = Till.open()
    assert Till.add(till) == 101
    assert Task.await(Task.async(fn -> Till.add(till, 9) end), :infinity) == 110
    assert Till.announce(till) == :ok
    assert_receive {^till, 110}
    assert_raise ArgumentError, fn -> Till.add(make_ref(), 1) end
    assert catch_error(Till.add(till, -1)) == :no_refunds
    refute function_exported?(Till, :tell, 2)
  end

  test "a resource goes when the process that holds it does" do
    start_supervised!(Till)
    till = Task.await(Task.async(&Till.open/0), :infinity)
    resources = fn -> Rookery.call(Till, :info, [], module: :rookery_nif).resources end
    until(fn -> resources.() == 0 end)
    assert_raise ArgumentError, fn -> Till.add(till) end
  end

  test "segfaults fail their calls, are logged as errors, and spare the supervisor" do
    {:ok, supervisor} = Supervisor.start_link([Till], strategy: :one_for_one, max_restarts: 0)

    log =
      capture_log([level: :error], fn ->
        for _ <- 1..10 do
          message = "Shop.Till.crash/0 failed: the program crashed with SIGSEGV"
          assert_raise Rookery.Error, message, &Till.crash/0
        end
      end)

    assert log =~ ~r/\[error\] Shop.Till: the program crashed with SIGSEGV\n.* at crash \(/s
    assert Till.add(Till.open()) == 101
    Supervisor.stop(supervisor)
  end

  test "a call starts a module, until a supervision tree has had it" do
    assert Spare.add(Spare.open(), 1) == 1
    [before] = Rookery.os_pids(Spare)
    log = capture_log(fn -> start_supervised!({Spare, pool_size: 2}) end)
    assert log =~ "Shop.Spare: a call had started the program"
    assert [_, _] = Rookery.os_pids(Spare) -- [before]

    stop_supervised!(Spare)
    assert %{reason: :stopped} = assert_raise(Rookery.Error, &Spare.open/0)
    assert %{reason: :stopped} = assert_raise(Rookery.Error, fn -> Rookery.os_pids(Spare) end)
    assert Spare.start_link(:anything) == :its_own
  end

  test "a program that cannot start fails its supervisor's start" do
    capture_log(fn ->
      assert {:error, {{:cannot_start, "/no/such: " <> _}, _child}} =
               start_supervised({Text, executable: "/no/such"})
    end)
  end

  test "a supervision tree gives options of its own" do
    on_start = {Kernel, :send, [self(), :started]}
    start_supervised!({Till, pool_size: 2, load_info: {:start, 7}, on_start: on_start})
    for _ <- 1..2, do: assert_received(:started)

    1..20
    |> Task.async_stream(fn n -> assert Till.add(Till.open(), n) == 7 + n end, timeout: :infinity)
    |> Stream.run()
  end

  test "a hung call times out, and can restart its program" do
    start_supervised!({Text, on_timeout: :restart})
    before = Rookery.os_pids(Text)
    error = assert_raise Rookery.Error, fn -> Rookery.call(Text, :hang, [], timeout: 20) end
    assert error.reason == :timeout
    assert Text.size("") == 0
    assert Rookery.os_pids(Text) != before
  end
end
