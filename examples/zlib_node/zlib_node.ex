defmodule ZlibNode do
  @moduledoc """
  zlib, in an OS process of its own that a supervisor restarts. `main.c` is the other side.

      $ iex --sname shell@localhost -r elixir/lib/rookery/node.ex -r examples/zlib_node/zlib_node.ex
      iex> Supervisor.start_link([{ZlibNode, "build/examples/zlib_node"}], strategy: :one_for_one)
      iex> "hello" |> ZlibNode.gzip() |> ZlibNode.gunzip()
      {:ok, "hello"}
  """

  @node :zlib@localhost

  @doc "Runs the program `executable` under a supervisor."
  def child_spec(executable) do
    options = [executable: executable, node: @node, name: __MODULE__]
    Supervisor.child_spec({Rookery.Node, options}, [])
  end

  @spec crc32(iodata) :: non_neg_integer
  def crc32(data), do: call(:crc32, [data])

  @spec gzip(iodata, 0..9) :: binary
  def gzip(data, level \\ 6) when level in 0..9, do: call(:gzip, [data, level])

  @doc "Refuses data that would grow to more than `max_size` bytes."
  @spec gunzip(iodata, non_neg_integer) ::
          {:ok, binary} | {:error, :too_large | :truncated | {:zlib, String.t()}}
  def gunzip(data, max_size \\ 64 * 1024 * 1024), do: call(:gunzip, [data, max_size])

  @doc "Compresses chunks lazily, so that data of any size takes little memory."
  @spec gzip_stream(Enumerable.t(), 0..9) :: Enumerable.t()
  def gzip_stream(chunks, level \\ 6) when level in 0..9 do
    Stream.transform(
      chunks,
      fn -> call(:open, [self(), level]) end,
      fn chunk, server -> {[GenServer.call(server, {:write, chunk}, :infinity)], server} end,
      fn server -> {[GenServer.call(server, :finish, :infinity)], server} end,
      fn server -> Process.exit(server, :shutdown) end
    )
  end

  defp call(function, args), do: :erpc.call(@node, :zlib, function, args)
end
