defmodule Shop.Till do
  @moduledoc "A NIF library, whose line `@on_load :load` has been replaced."
  use Rookery, nif: true, sources: "c_src/nif/*.c", load_info: {:start, 100}

  def open, do: :erlang.nif_error(:not_loaded)
  def add(_till, _amount \\ 1), do: raise("not loaded")
  def announce(till), do: tell(till, self())
  defp tell(_till, _pid), do: :erlang.nif_error(:not_loaded)
end

defmodule Shop.Spare do
  @moduledoc "The same library, which is built already."
  require Shop.Till
  use Rookery, nif: "priv/shop_till", load_info: {:start, 0}, timeout: 60_000

  def start_link(_options), do: :its_own
end

defmodule Shop.Text do
  @moduledoc "A Rookery program."
  use Rookery, sources: "c_src/node/*.c", module: :text, functions: [size: 1, motto: 0, hang: 0]
end

defmodule Shop do
  @moduledoc false

  def try_everything do
    {:crashed, :sigsegv} =
      try do
        Shop.Till.crash()
      rescue
        error in Rookery.Error -> error.reason
      end

    "#{Shop.Text.motto()} #{Shop.Till.add(Shop.Till.open(), 5)} on #{node()}"
  end
end
