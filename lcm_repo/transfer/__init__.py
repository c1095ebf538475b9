"""Moving conversations into and out of a store. `importing.FORMATS` lists what can be read."""
