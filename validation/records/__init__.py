"""Records: the JSON data of a result, from which its report is rendered. Nothing here renders."""
