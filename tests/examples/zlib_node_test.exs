# The example zlib_node, judged by the VM's own zlib. test_zlib_node.sh runs it.
ExUnit.start(capture_log: true, timeout: 120_000, assert_receive_timeout: 60_000)

defmodule ZlibNodeTest do
  use ExUnit.Case

  setup context do
    System.put_env("ROOKERY_STRESS", context[:stress] || "0")
    start_supervised!({ZlibNode, Path.join(System.fetch_env!("BUILD_DIR"), "examples/zlib_node")})
    :ok
  end

  defp text(size), do: :rand.bytes(div(size, 2)) |> Base.encode16()
  defp open(owner), do: :erpc.call(:zlib@localhost, :zlib, :open, [owner, 6])

  for stress <- ["0", "1"] do
    @tag stress: stress
    test "both sides agree, with ROOKERY_STRESS=#{stress}" do
      for data <- ["", "hello", [?a, ["bc"]], text(60), text(65_536), text(1_000_000)] do
        bytes = IO.iodata_to_binary(data)
        assert ZlibNode.crc32(data) == :erlang.crc32(data)
        assert :zlib.gunzip(ZlibNode.gzip(data)) == bytes
        assert ZlibNode.gunzip(:zlib.gzip(data)) == {:ok, bytes}
      end

      chunks = for size <- [0, 10, 300_000, 2, 70_000], do: text(size)
      packed = chunks |> ZlibNode.gzip_stream() |> Enum.to_list()
      assert :zlib.gunzip(packed) == Enum.join(chunks)
    end
  end

  test "bad data is an error, and a bad argument ends only its call" do
    packed = :zlib.gzip(text(200_000))
    assert {:ok, _} = ZlibNode.gunzip(packed, 200_000)
    assert ZlibNode.gunzip(packed, 199_999) == {:error, :too_large}
    assert ZlibNode.gunzip(binary_part(packed, 0, 1000)) == {:error, :truncated}
    assert ZlibNode.gunzip("") == {:error, :truncated}
    assert ZlibNode.gunzip("plain text") == {:error, {:zlib, "incorrect header check"}}
    assert {:signal, {:badarg, _}} = catch_exit(ZlibNode.gzip(:no_data))
    assert ZlibNode.gunzip([:zlib.gzip("one"), :zlib.gzip("two")]) == {:ok, "onetwo"}
  end

  test "a stream's server ends with its owner" do
    owner = spawn(fn -> Process.sleep(:infinity) end)
    server = open(owner)
    ref = Process.monitor(server)
    assert is_binary(GenServer.call(server, {:write, "still here"}))
    Process.exit(owner, :kill)
    assert_receive {:DOWN, ^ref, :process, _, :normal}
  end
end
