"""The workbook in which an expert grades with a spreadsheet program."""
